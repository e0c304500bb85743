"""`expected-calls`: the calls that an agent made, against those that its task expects."""

import json

import pytest
from agents import asks, call, reason, result, runs, says, user

import llmgate_nb as lg
from llmgate_nb.checks import ExpectedCalls

from support import answer, gate

MODES = ("exact", "unordered", "in-order", "at-least", "at-most")
PAY = {"name": "pay", "arguments": {"n": 1}}


def wanted(name, **arguments):
    return {"name": name, "arguments": arguments}


@pytest.mark.parametrize(
    ("expected", "made", "passing"),
    [
        ("ab", "ab", MODES),
        ("ab", "ba", ("unordered", "at-least", "at-most")),
        ("ab", "acb", ("in-order", "at-least")),
        ("ab", "bab", ("in-order", "at-least")),
        ("ab", "bca", ("at-least",)),
        ("ab", "a", ("at-most",)),
        ("ab", "", ("at-most",)),
        ("aa", "a", ("at-most",)),
        ("a", "aa", ("in-order", "at-least")),
        ("ab", "ac", ()),
        ("", "", MODES),
        ("", "a", ()),
    ],
)
def test_each_mode_of_match(expected, made, passing):
    checks = {mode: ExpectedCalls(value=list(expected), match=mode) for mode in MODES}
    assert tuple(mode for mode in MODES if not reason(checks[mode], runs(*made))) == passing


@pytest.mark.parametrize(
    ("arguments", "passing"),
    [
        ({"to": {"city": "Oslo"}, "seats": [1, 2.0]}, ["exact", "partial", "ignore"]),
        ({"to": {"city": "Oslo"}, "seats": [1, 2], "bags": None}, ["partial", "ignore"]),
        ({"to": {"city": "Oslo", "zip": 1}, "seats": [1, 2]}, ["partial", "ignore"]),
        ({"to": {"city": "Oslo"}, "seats": [1, 2, 3]}, ["ignore"]),
        ({"to": {"city": "Oslo"}, "seats": [2, 1]}, ["ignore"]),
        ({"to": {"city": "Oslo"}, "seats": [True, 2]}, ["ignore"]),
        ({"to": {"city": "Oslo"}, "seats": ["1", 2]}, ["ignore"]),
        ({"seats": [1, 2]}, ["ignore"]),
    ],
)
def test_each_mode_of_arguments(arguments, passing):
    value, output = (
        [wanted("book", seats=[1, 2], to={"city": "Oslo"})],
        runs(call("book", **arguments)),
    )
    modes = ("exact", "partial", "ignore")
    assert [
        m for m in modes if not reason(ExpectedCalls(value=value, arguments=m), output)
    ] == passing


@pytest.mark.parametrize("match", ["unordered", "at-least", "at-most"])
def test_a_loose_expectation_does_not_take_the_call_that_a_strict_one_needs(match):
    value = [wanted("pay*"), wanted("pay", to="Ada")]
    check = ExpectedCalls(value=value, arguments="partial", match=match)
    assert not reason(check, runs(call("pay", to="Ada"), call("pay", to="Bo")))
    assert reason(check, runs(call("pay", to="Cy"), call("pay", to="Bo")))


@pytest.mark.parametrize(
    ("keys", "made", "said"),
    [
        ({}, [], 'lacks the call pay {"n":1}'),
        ({}, [call("pay", n=1), call("mail", to="A")], 'makes the extra call mail {"to":"A"}'),
        ({}, [call("pay")], "calls pay without `n`, which must be 1"),
        ({}, [call("pay", n=1, m=2)], "calls pay with `m` = 2, which is not expected"),
        (
            {"value": [wanted("fly", legs=[{"on": "May 1"}])]},
            [call("fly", legs=[{"on": "May 2"}])],
            'calls fly with `legs[0].on` = "May 2", not "May 1"',
        ),
        (
            {"value": [wanted("pay", a=1, b=1)], "match": "at-least"},
            [call("pay", a=2, b=2), call("pay", a=1, b=3)],
            "calls pay with `b` = 3, not 1",
        ),
        ({"value": ["a", "b"], "match": "exact"}, ["b", "a"], "must call b after a"),
    ],
)
def test_the_reason_names_the_call_and_the_argument(keys, made, said):
    assert reason(ExpectedCalls(**{"value": [PAY]} | keys), runs(*made)) == f"output {said}"


def test_only_applies_to_both_sides():
    check = ExpectedCalls(value=["look", "cancel_trip"], only=["cancel_*"])
    assert not reason(check, runs("search", "cancel_trip"))
    assert "extra call cancel_car" in reason(check, runs("cancel_trip", "cancel_car"))


def test_only_cannot_name_a_server_since_expected_calls_have_none():
    made = [{"type": "mcp_call", "name": "merge", "server_label": "github", "arguments": "{}"}]
    assert answer({"type": "expected-calls", "value": [], "only": ["github"]}, made) == "error"


def anthropic(*results):
    uses = [{"type": "tool_use", "id": f"t{n}", "name": "pay", "input": {"n": n}} for n in (2, 1)]
    parts = [
        {"type": "tool_result", "tool_use_id": id, "content": [{"type": "text", "text": text}]}
        for id, text in results
    ]
    return [{"role": "assistant", "content": uses}, {"role": "user", "content": parts}]


def gemini(*responses):
    uses = [{"functionCall": {"name": "pay", "args": {"n": n}}} for n in (2, 1)]
    parts = [{"functionResponse": {"name": "pay", "response": {"result": r}}} for r in responses]
    return [{"role": "model", "parts": uses}, {"role": "user", "parts": parts}]


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ([asks(call("pay", n=2)), result("Error"), asks(call("pay", n=1)), result("ok")], "yes"),
        ([asks(call("pay", n=2)), result("ok"), asks(call("pay", n=1)), result("Error")], "no"),
        ([asks(call("pay", n=1)), asks(call("pay", n=2)), result("Error")], "yes"),
        ([asks(call("pay", n=1)), result("Error")], "no"),
        ([asks(call("pay", n=1)), result("Error", id="other")], "unreadable"),
        ([asks(call("pay", n=1))], "yes"),
        (anthropic(("t1", "ok"), ("t2", "Error")), "yes"),
        (anthropic(("t1", "Error"), ("t2", "ok")), "no"),
        (gemini("Error", "ok"), "yes"),
        (gemini("ok", "Error"), "no"),
        (gemini("Error"), "unreadable"),
    ],
)
def test_skip_failed_goes_by_each_calls_own_result(output, expected):
    check = {"type": "expected-calls", "value": [PAY], "skip_failed": "^Error"}
    assert answer(check, output) == expected


def test_a_column_of_calls_has_results_too():
    check = {"type": "expected-calls", "value": [PAY], "skip_failed": "^Error"}
    failed = wanted("pay", n=2) | {"result": "Error"}
    assert answer(check, "Paid.", tool_calls=[PAY, failed]) == "yes"
    assert answer(check, runs(call("pay", n=1)), tool_calls=[PAY, failed]) == "yes"
    assert answer(check, "Paid.", tool_calls=[PAY | {"result": "Error"}]) == "no"


@pytest.mark.parametrize(
    "cell",
    [
        PAY,
        [PAY],
        json.dumps([PAY]),
        repr([PAY]),
        [call("pay", n=1)],
        {"tool_calls": [call("pay", n=1)]},
        [{"name": "pay", "args": {"n": 1}, "id": "1", "type": "tool_call"}],
        [{"name": "pay", "kwargs": {"n": 1}}],
        [{"name": "pay", "input_parameters": {"n": 1}, "description": "Pays.", "output": None}],
        [{"tool_name": "pay", "tool_input": {"n": 1}}],
        [{"type": "tool_use", "id": "1", "name": "pay", "input": {"n": 1}}],
        [{"functionCall": {"name": "pay", "args": {"n": 1}}}],
        runs(call("pay", n=1)),
        {"messages": runs(call("pay", n=1))},
    ],
)
def test_expected_calls_come_in_many_shapes(cell):
    check = ExpectedCalls(value_from="expected", arguments="partial")
    assert not reason(check, runs(call("pay", n=1)), expected=cell)
    assert "`n` = 2, not 1" in reason(check, runs(call("pay", n=2)), expected=cell)


@pytest.mark.parametrize(
    "cell",
    [
        None,
        "",
        "none",
        0,
        {},
        [[]],
        [None],
        ["pay the bill"],
        [{"pay": {"n": [1]}}],
        [{"name": "pay", "with": {"n": 1}}],
        [{"name": "pay", "times": 2}],
        [{"name": "pay", "args": {}, "kwargs": {"n": 1}}],
        [{"name": "pay", "arguments": "{n: 1"}],
        [{"name": "pay", "arguments": [1]}],
        [user("Pay.")],
        [says("<tool_call>pay</tool_call>")],
        {"calls": [PAY]},
    ],
)
def test_a_shape_that_is_not_understood_is_an_error_and_never_empty(cell):
    check = {"type": "expected-calls", "value_from": "want", "match": "at-most"}
    rows = [{"output": "Hi.", "want": [PAY]}, {"id": "odd", "output": "Hi.", "want": cell}]
    assert "case odd: its `want` cell" in gate(check, rows).error


def test_an_empty_list_in_a_cell_allows_no_call():
    check = {"type": "expected-calls", "value_from": "want"}
    assert answer(check, "Hi.", want=[]) == "yes"
    assert answer(check, runs("pay"), want=[]) == "no"


def test_what_cannot_be_read_passes_neither_way():
    broken = asks({"function": {"name": "pay", "arguments": '{"n": 1'}})
    assert answer({"type": "expected-calls", "value": [PAY]}, broken) == "unreadable"
    none = {"type": "expected-calls", "value": [], "only": ["pay_*"]}
    assert answer(none, "I ran pay_bill(1).") == "unreadable"


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"value": [PAY], "only": ["pya"]}, "leaves out every call"),
        ({"value": ["*_trip"], "only": ["cancel_*"]}, "covers in part"),
        ({"value": ["pay"], "negate": True}, "gives pay no `arguments`"),
        ({"value": [], "skip_failed": "true"}, "without quotes"),
        ({"value": [], "skip_failed": "("}, "not a valid regular expression"),
        ({"value": [], "skip_failed": "Error|"}, "matches any text"),
        ({"value": [], "turns": "all"}, "is for checks on text"),
    ],
)
def test_keys_that_would_check_nothing_are_refused(keys, said):
    with pytest.raises(lg.LlmgateError, match=said):
        ExpectedCalls(**keys)


CANCELS = ExpectedCalls(value=["cancel"], only=["cancel"], skip_failed="^Error")


@pytest.mark.parametrize("failing", ["get", "cancel"])
def test_results_with_no_id_go_to_their_calls_by_name(failing):
    calls = [{"function": {"name": name, "arguments": {}}} for name in ("get", "cancel")]
    results = [
        {"role": "tool", "tool_name": name, "content": "Error" if name == failing else "ok"}
        for name in ("cancel", "get")
    ]
    assert bool(reason(CANCELS, [asks(*calls), *results, says("Done.")])) == (failing == "cancel")


@pytest.mark.parametrize(
    "content",
    [
        [{"type": "text", "text": "Error: no", "cache_control": {"type": "ephemeral"}}],
        json.dumps({"content": [{"type": "text", "text": "Error: no"}], "isError": True}),
        json.dumps("Error: no"),
    ],
)
def test_an_error_is_found_however_the_result_wraps_it(content):
    assert reason(CANCELS, [asks(call("cancel")), result(content), says("Done.")])


@pytest.mark.parametrize("approve", [True, False])
def test_a_call_that_needs_approval_counts_once_and_only_if_it_gets_it(approve):
    keys = {"name": "cancel", "arguments": "{}", "server_label": "shop"}
    items = [
        {"type": "mcp_approval_request", "id": "r1", **keys},
        {"type": "mcp_approval_response", "approval_request_id": "r1", "approve": approve},
    ]
    if approve:
        items.append({"type": "mcp_call", "id": "c1", "output": "ok", **keys})
    assert bool(reason(CANCELS, items)) != approve


def test_a_responses_result_may_be_a_list_of_parts():
    parts = [{"type": "input_text", "text": "ok"}]
    items = [
        {"type": "function_call", "call_id": "c", "name": "cancel", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": parts},
    ]
    assert reason(CANCELS, items) is None


def test_a_column_with_the_last_turns_calls_leaves_their_order_alone():
    check, column = ExpectedCalls(value=["get", "cancel"], match="exact"), "tool_calls"
    assert reason(check, runs("cancel", "get"), extra={column: [call("get")]})
    assert reason(check, runs("get", "cancel"), extra={column: [call("cancel")]}) is None


def test_history_that_the_output_repeats_is_not_the_agents_work():
    history = [*runs("get", "cancel"), user("And the other one.")]
    idle = [*history, says("Sorry, no.")]
    assert reason(CANCELS, idle, input=history)
    assert reason(lg.checks.Contains(value="Done", turns="any"), idle, input=history)
    after = lg.checks.ToolSequence(after={"cancel": "get"})
    for busy in (runs("cancel")[1:], history + runs("cancel")[1:]):
        assert [reason(check, busy, input=history) for check in (CANCELS, after)] == [None, None]


@pytest.mark.parametrize("end", [None, 3])
def test_an_input_that_is_the_same_task_hides_none_of_its_calls(end):
    whole = [*runs("cancel", "get"), user("Thanks.")]
    for check in (
        lg.checks.ToolSequence(forbidden=["cancel"]),
        lg.checks.ToolSequence(after={"cancel": "get"}),
    ):
        assert reason(check, whole, input=whole[:end])


def test_expected_calls_may_come_from_the_sdks_parse():
    parsed = call("pay", n=1)
    parsed["function"]["parsed_arguments"] = {"n": 1}
    assert reason(ExpectedCalls(value=[parsed]), runs(call("pay", n=1))) is None


def test_a_list_of_texts_may_be_spelt_as_pandas_writes_it():
    check = {"type": "contains-all", "value_from": "must_say"}
    assert answer(check, "It is 1286.", must_say="['1286']") == "yes"


def test_an_only_that_leaves_no_expected_call_in_any_case_is_an_error():
    rows = [{"output": "Sorry, no.", "expected": calls} for calls in (["cancel_it"], ["get"], [])]
    check = {"type": "expected-calls", "value_from": "expected"}
    assert "`only` leaves out every" in gate(check | {"only": ["cancle_*"]}, rows).error
    assert gate(check | {"only": ["cancel_*"]}, rows).status == "fail"
    assert gate(check | {"only": ["cancel_*"]}, rows[2:])
