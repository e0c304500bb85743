import json

import pytest

import llmgate_nb as lg

SCHEMA = {
    "type": "object",
    "required": ["category", "reply"],
    "properties": {"category": {"enum": ["a", "b"]}, "reply": {"type": "string"}},
}


def cases(shape=json.dumps):
    return [
        {
            "input": f"Order {n}?",
            "output": shape({"category": "ab"[n % 2], "reply": f"Order {n} ships."}),
        }
        for n in range(30)
    ]


def rates(rows, *checks):
    return {
        kind: rate.value for kind, rate in lg.Study("study", rows).strength(checks).caught.items()
    }


@pytest.mark.parametrize(
    "shape", [json.dumps, dict, lambda value: [{"role": "assistant", "content": json.dumps(value)}]]
)
def test_each_kind_of_damage_is_caught_by_the_check_made_for_it(shape):
    assert rates(cases(shape), lg.checks.IsJson()) == {
        "emptied": 1,
        "cut off": 1,
        "a key dropped": 0,
        "a type changed": 0,
        "a label outside the enum": 0,
        "a refusal": 1,
        "a fence around JSON": 1,
        "chatter around JSON": 1,
        "another case's answer": 0,
        "a number changed": 0,
    }
    schema = lg.checks.JsonSchema(value=SCHEMA)
    strength = lg.Study("study", cases(shape)).strength([schema])
    assert strength.let_through == ["another case's answer", "a number changed"]
    assert set(rates(cases(shape), schema, lg.checks.Grounded(unit="numbers")).values()) == {1}


def test_a_tool_call_is_damaged_inside_its_arguments():
    def call(arguments):
        return [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "name": "f", "input": arguments}],
            }
        ]

    rows = [row | {"tools": [{"name": "f", "input_schema": SCHEMA}]} for row in cases(call)]
    found = rates(rows, lg.checks.ToolCall())
    assert [kind for kind in found if found[kind] < 1] == [
        "another case's answer",
        "a number changed",
    ]
    assert rates(rows, lg.checks.ToolSequence(required=["f"]))["a key dropped"] == 0


def test_only_good_outputs_that_pass_are_damaged_and_only_in_ways_that_apply():
    rows = [
        {"output": "Fine."},
        {"output": "Bad.", "label": "fail"},
        {"output": ""},
        {"output": None},
    ]
    strength = lg.Study("study", rows).strength([lg.checks.Length(min=1)])
    assert {kind: rate.total for kind, rate in strength.caught.items()} == {
        "emptied": 1,
        "cut off": 1,
        "a refusal": 1,
    }
    assert "let through: 0 of 1" in lg.plot(strength)._repr_mimebundle_()["image/svg+xml"]


def test_export_shows_the_strength(capsys):
    export = lg.Study("study", cases()).export("app.gate.yaml", [lg.checks.IsJson()])
    assert "let through    a key dropped (0 of 30 caught)" in capsys.readouterr().out
    assert "a key dropped" in export.strength.let_through


@pytest.mark.parametrize(
    ("values", "schema"),
    [
        ([0, 1, 2, 3, 4, 5], {"type": "integer", "minimum": 0, "maximum": 5}),
        ([5], {"type": "integer", "minimum": 0, "maximum": 5}),
        ([0.25, 1.0], {"type": "number", "minimum": 0, "maximum": 1}),
        (["2026-01-15", "2026-12-01"], {"type": "string", "pattern": r"^\d{4}-\d\d-\d\d$"}),
    ],
)
def test_a_changed_number_is_one_that_the_app_could_give(values, schema):
    rows = [{"input": n, "output": {"score": value}} for n, value in enumerate(values * 6)]
    bounds = lg.checks.JsonSchema(value={"type": "object", "properties": {"score": schema}})
    assert rates(rows, bounds)["a number changed"] == 0
    right = lg.checks.Matches(value_from="expected")
    assert (
        rates([row | {"expected": row["output"]} for row in rows], right)["a number changed"] == 1
    )


def test_an_agent_is_damaged_where_it_acts_and_by_doing_nothing():
    def row(n):
        uses = [
            {"type": "tool_use", "name": name, "input": {"order": n}} for name in ("get", "cancel")
        ]
        turns = [*({"role": "assistant", "content": [use]} for use in uses)]
        return {
            "input": f"Cancel {n}",
            "output": [*turns, {"role": "assistant", "content": "Done."}],
            "expected": [{"name": "cancel", "arguments": {"order": n}}],
        }

    check = lg.checks.ExpectedCalls(value_from="expected", only=["cancel"])
    found = rates(list(map(row, range(9))), check)
    assert (found["a number changed"], found["its calls left out"], found["emptied"]) == (1, 1, 0)
