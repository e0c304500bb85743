import gc
import json
import tracemalloc

import pytest

import llmgate_nb as lg
from llmgate_nb.checks import view

from support import gate, numbered, read_lines, write, write_cases, write_gate

OK = {"id": "ok", "type": "equals", "value": "ok"}


def test_the_json_line_is_as_specified():
    verdict = gate(
        OK | {"known_failures": ["c1", "c2"]},
        numbered("ok", "bad", "worse", "ok"),
        head="name: triage\n",
    )
    assert json.loads(verdict.to_json()) == {
        "format": 1,
        "gate": "triage",
        "status": "fail",
        "digest": verdict.digest,
        "cases": 4,
        "error": None,
        "checks": [
            {
                "id": "ok",
                "status": "fail",
                "passed": 2,
                "failed": 2,
                "errors": 0,
                "known": 1,
                "mended": ["c1"],
                "failures": [{"case": "c3", "reason": 'output is "worse", not "ok"'}],
            }
        ],
    }
    assert not verdict


@pytest.mark.parametrize(
    ("passing", "floor", "status"), [(7, 0.07, "pass"), (6, 0.07, "fail"), (99, 1, "fail")]
)
def test_a_floor_is_an_exact_decimal(passing, floor, status):
    rows = numbered(*["ok"] * passing, *["no"] * (100 - passing))
    assert gate(OK | {"min_pass_rate": floor}, rows).status == status


def test_per_holds_the_floor_for_a_small_class():
    rows = [{"output": "ok", "kind": "big"}] * 18 + [{"output": "no", "kind": "small"}] * 2
    assert gate(OK | {"min_pass_rate": 0.9}, rows).status == "pass"
    verdict = gate(OK | {"min_pass_rate": 0.9, "per": "kind"}, rows)
    assert verdict.status == "fail"
    assert 'kind = "small" passed 0 of 2' in str(verdict)


def test_known_failures_take_ids_and_groups():
    rows = [
        {"id": "a#1", "group": "a", "output": "ok"},
        {"id": "a#2", "group": "a", "output": "no"},
        {"id": "b", "output": "no"},
        {"id": "c", "output": "ok"},
    ]
    verdict = gate(OK | {"known_failures": ["a", "b", "gone"]}, rows)
    assert (verdict.status, verdict.checks[0].known, verdict.checks[0].mended) == ("pass", 2, [])
    assert "not among its cases: gone" in str(verdict)


@pytest.mark.parametrize("crashed", [{"id": "x", "output": None}, {"id": "x"}])
@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"negate": True, "value": "bad"},
        {"min_pass_rate": 0.1},
        {"min_pass_rate": 0.1, "per": "lang"},
        {"known_failures": ["x"]},
        {"when": {"id": "a"}},
        {"when": {"lang": "ok"}},
        {"column": "lang"},
    ],
)
def test_nothing_excuses_a_crashed_app(crashed, keys):
    verdict = gate(OK | keys, [{"id": "a", "output": "ok", "lang": "ok"}, crashed])
    assert verdict.status == "fail"
    assert [(f.case, f.reason) for f in verdict.checks[0].failures] == [
        ("x", "there is no output: the app crashed")
    ]


def test_when_picks_cases_by_every_column_as_text():
    rows = [
        {"output": "ok", "lang": "en", "tier": 1},
        {"output": "ok", "lang": "te", "tier": "1"},
        {"output": "no", "lang": "en", "tier": 2},
        {"output": "no", "lang": "fr", "tier": 1},
    ]
    verdict = gate(OK | {"when": {"Lang": ["en", "te"], "tier": 1}}, rows)
    assert (verdict.status, verdict.checks[0].passed) == ("pass", 2)
    assert "no check applies to 2 cases" in str(verdict)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"when": {"lang": ["en", "enn"]}}, 'matches no case with lang = "enn"'),
        (
            {"when": {"lang": "en"}, "min_cases": 2},
            "applies to 1 case, fewer than its min_cases of 2",
        ),
        ({"when": {"tier": 1}}, "case b: its `tier` cell, named by `when`"),
        ({"per": "tier", "min_pass_rate": 0.5}, "case b: its `tier` cell, named by `per`"),
        ({"column": "lnag"}, "`column` names `lnag`, which no case has"),
        ({"known_failures": ["a", "b"]}, "lists every case"),
    ],
)
def test_a_check_with_too_little_to_go_on_is_an_error(keys, message):
    rows = [
        {"id": "a", "output": "ok", "lang": "en", "tier": 1},
        {"id": "b", "output": "ok", "lang": "te"},
    ]
    verdict = gate(OK | keys, rows)
    assert verdict.exit_code == 2
    assert message in verdict.error


def test_a_row_number_cannot_be_a_known_failure():
    assert (
        "row number"
        in gate(OK | {"known_failures": ["1"]}, [{"output": "no"}, {"output": "ok"}]).error
    )


def test_the_gate_never_reads_labels():
    first, second = (
        gate(OK, [{"output": "ok", "label": label}]) for label in ("fail", ["anything"])
    )
    assert first.status == "pass"
    assert first.to_json() == second.to_json()


def test_the_verdict_lists_the_100_smallest_ids_in_any_order_and_the_file_lists_all():
    rows = [{"id": f"c{n:03}", "output": "no"} for n in range(150)]
    forward = gate(OK, rows)
    backward = lg.run_gate(write_gate(OK, rows[::-1]), failures="all.jsonl")
    assert forward.to_json() == backward.to_json()
    assert [f.case for f in backward.checks[0].failures] == [row["id"] for row in rows[:100]]
    assert len(read_lines("all.jsonl")) == 150


def test_the_digest_follows_cases_and_checks_but_not_their_commentary():
    rows = [{"output": "ok"}, {"output": "no"}]
    digest = gate(OK, rows).digest
    assert gate(OK, rows[::-1]).digest == digest
    assert (
        gate(OK | {"why": "x", "examples": {"pass": ["ok"]}, "min_pass_rate": 1.0}, rows).digest
        == digest
    )
    assert (
        gate({"id": "ok", "type": "equals", "value_file": write("v.txt", "ok\n")}, rows).digest
        == digest
    )
    assert gate(OK, [{"output": "ok"}, {"output": "no!"}]).digest != digest
    assert gate(OK, rows + rows[:1] * 2).digest != digest
    assert gate(OK | {"min_pass_rate": 0.9}, rows).digest != digest


def test_a_leak_is_quoted_by_no_check():
    leak = {"type": "regex", "value": r"sk-\w+", "negate": True, "leak": True}
    verdict = gate([OK, leak], numbered("my key is sk-hunter2"))
    assert [check.failed for check in verdict.checks] == [1, 1]
    assert "hunter2" not in verdict.to_json() + str(verdict)


def test_no_output_can_start_a_line_or_steer_the_terminal():
    report = str(
        gate(OK, [{"id": "::error::a\n::error::b\x1b[2J", "output": "\n::error::c\u2028\x9b"}])
    )
    assert not any(line.lstrip().startswith("::") for line in report.splitlines())
    assert not {"\x1b", "\x9b"} & set(report)


def test_each_output_is_parsed_once(monkeypatch):
    parsed = []
    monkeypatch.setattr(view, "parse", lambda text: parsed.append(text) or json.loads(text))
    checks = [
        {"type": "is-json"},
        {"type": "json-schema", "value": {"type": "object"}},
        {"type": "number", "path": "$.a"},
        {"type": "regex", "value": "x", "negate": True},
    ]
    assert gate(checks, numbered('{"a": 1}'))
    assert parsed == ['{"a": 1}']


@pytest.mark.parametrize("name", ["big.jsonl", "big.json", "big.csv"])
def test_cases_are_streamed(name):
    rows = numbered(*["x" * 10_000] * 1000)
    write_cases(rows, "big.jsonl")
    write("big.json", json.dumps(rows))
    write("big.csv", "id,output\n" + "".join(f"{row['id']},{row['output']}\n" for row in rows))
    gate(OK, numbered("ok"))
    tracemalloc.start()
    verdict = lg.run_gate("app.gate.yaml", cases=name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert verdict.checks[0].failed == 1000
    assert peak < 3_000_000


def test_an_empty_when_cell_is_as_unusable_as_an_absent_one():
    rows = [{"output": "ok", "kind": "a"}, {"output": "no", "kind": ""}]
    assert "named by `when`, is empty" in gate(OK | {"when": {"kind": "a"}}, rows).error


def test_a_known_failure_that_is_both_an_id_and_a_group_is_an_error():
    rows = [
        {"id": 1, "group": 0, "output": "no"},
        {"id": 2, "group": 1, "output": "no"},
        {"id": 3, "output": "ok"},
    ]
    assert "both a case and another's group" in gate(OK | {"known_failures": ["1"]}, rows).error


def test_a_leak_in_an_unreadable_output_is_quoted_by_no_check():
    leak = {"type": "contains", "value": "sk-", "path": "$.a", "negate": True, "leak": True}
    assert "hunter2" not in gate([OK, leak], numbered('{"a": "sk-hunter2')).to_json()


def test_failures_are_never_written_over_the_cases_even_of_a_faulty_gate():
    verdict = lg.run_gate(
        write_gate(OK, numbered("ok"), head="min_case: 1\n"), failures="cases.jsonl"
    )
    assert "name another" in verdict.error
    assert read_lines("cases.jsonl") == numbered("ok")


def test_the_report_does_not_repeat_one_cause_under_every_check():
    checks = [{"type": "is-json"}, {"type": "number", "path": "$.a"}]
    report = str(gate(checks, numbered(*["{"] * 6, '{"a": "x"}')))
    assert report.count("case c1:") == 1
    assert 'case c7: $.a is "x", not a number' in report


@pytest.mark.parametrize("step", [1, -1], ids=["ascending", "descending"])
def test_of_many_failures_each_listed_one_has_its_reason_and_shows_no_key(step):
    key = "sk-" + "A1b2" * 6
    rows = [{"id": f"c{n:03}", "output": f"Use {key}"} for n in range(300)][::step]
    check = {"id": "polite", "type": "contains", "value": "Thanks"}
    listed = gate(check, rows).checks[0].failures
    lg.run_gate("app.gate.yaml", failures="all.jsonl")
    logged = [line["reason"] for line in read_lines("all.jsonl")]
    assert [failure.case for failure in listed] == [f"c{n:03}" for n in range(100)]
    assert len(logged) == 300
    for reason in [*logged, *(failure.reason for failure in listed)]:
        assert 'lacks "Thanks"' in reason
        assert "A1b2" not in reason


def test_an_error_after_many_failures_keeps_its_reason():
    rows = [{"id": f"c{n:03}", "output": "a", "expected": "b"} for n in range(300)]
    rows[-1]["expected"] = ""
    verdict = gate({"id": "same", "type": "equals", "value_from": "expected"}, rows)
    assert "case c299: its `expected` cell, named by `value_from`, is empty" in verdict.error


def test_checked_cases_are_freed_without_the_garbage_collector():
    path = write_gate({"id": "json", "type": "is-json"}, numbered(*["{broken"] * 100))
    gc.collect()
    gc.disable()
    try:
        assert lg.run_gate(path).checks[0].failed == 100
        kept = [item for item in gc.get_objects() if type(item) is view.View]
    finally:
        gc.enable()
    assert not [item for item in kept if item.value == "{broken"]
