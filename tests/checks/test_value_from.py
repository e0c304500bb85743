"""`value_from`: parts of a column, null and empty lists."""

import pandas as pd
import pytest

import llmgate_nb as lg

from support import answer, commit, gate, git, read_lines, run, write, write_cases, write_gate

DATE = {"type": "equals", "path": "$.date", "value_from": "expected.date"}


@pytest.mark.parametrize(
    ("source", "columns", "said"),
    [
        ("expected.date", {"expected": {"date": "May"}}, "yes"),
        ("expected.date", {"expected": {"date": "June"}}, "no"),
        ("expected.date", {"expected": '{"date": "May"}'}, "yes"),
        ("Gold.dueDates.1", {"gold": {"dueDates": ["June", "May"]}}, "yes"),
        ("expected.date", {"expected": {"date": "June"}, "expected.date": "May"}, "yes"),
        ("a.b.c", {"a": {"b": {"c": "June"}}, "a.b": {"c": "May"}}, "yes"),
        ("expected.date", {"expected": {"day": "May"}}, "error"),
        ("expected.date", {"expected": "May"}, "error"),
        ("expected.date", {"expected": None}, "error"),
        ("expected.1", {"expected": ["May"]}, "error"),
        ("expected.date", {}, "error"),
    ],
)
def test_it_reaches_into_a_column(source, columns, said):
    assert answer(DATE | {"value_from": source}, {"date": "May"}, **columns) == said


def test_a_missing_key_is_named():
    error = gate(DATE, [{"output": {"date": 1}, "expected": {"dates": 1}}]).error
    assert "`expected` has no key `date`" in error


@pytest.mark.parametrize(
    ("found", "said"), [(None, "yes"), ("null", "no"), ("", "no"), (0, "no"), ([], "no")]
)
@pytest.mark.parametrize(
    ("source", "columns"),
    [
        ("expected.date", {"expected": {"date": None}}),
        ("expected", {"expected": None}),
        ("gold", {"gold": None}),
    ],
)
def test_null_is_a_value(source, columns, found, said):
    assert answer(DATE | {"value_from": source}, {"date": found}, **columns) == said


@pytest.mark.parametrize(
    ("kind", "value", "said"),
    [
        ("equals", [], "no"),
        ("equals", "", "no"),
        ("contains-all", None, "error"),
        ("contains-all", "", "error"),
        ("contains-all", [""], "error"),
        ("contains", None, "error"),
        ("contains", "", "error"),
        ("regex", [], "error"),
        ("json-schema", [], "error"),
        ("contains-json", None, "error"),
    ],
)
def test_what_each_type_makes_of_nothing(kind, value, said):
    check = {"type": kind, "value_from": "expected.x"}
    assert answer(check, "null []", expected={"x": value}) == said


@pytest.mark.parametrize("empty", [[], "[]"])
@pytest.mark.parametrize(
    ("kind", "negate", "word"),
    [("contains-all", False, "Hello"), ("contains-any", True, "Bye"), ("one-of", True, "Bye")],
)
def test_an_empty_list_passes_unless_every_case_has_one(kind, negate, word, empty):
    check = {"type": kind, "value_from": "facts", "negate": negate}
    rows = [{"output": "Hello", "facts": empty}, {"output": "Hello", "facts": [word]}]
    assert gate(check, rows).status == "pass"
    assert "so it checks nothing" in gate(check, rows[:1]).error
    assert gate(check | {"negate": not negate}, rows[:1]).status == "fail"


@pytest.mark.parametrize(("wanted", "found"), [(3, "3"), ("3", 3), (True, "true"), ("null", None)])
def test_a_part_keeps_its_type(wanted, found):
    assert answer(DATE, {"date": found}, expected={"date": wanted}) == "no"


def test_a_csv_cell_is_reached_into_and_an_empty_one_is_an_error():
    write("cases.csv", 'output,expected\n"{""date"":null}","{""date"":null}"\n"{""date"":null}",\n')
    verdict = lg.run_gate(write("a.gate.yaml", f"format: 1\ncases: cases.csv\nchecks: [{DATE}]"))
    assert verdict.checks[0].passed == 1
    assert "case 2: its `expected.date` cell, named by `value_from`, is empty" in verdict.error


def test_a_null_expected_keeps_the_judgements_of_a_case_without_one():
    judge = lg.judges.function(lambda case: True, id="any")
    lg.Study("s", [{"output": "a"}]).judge(judge)
    assert lg.Study("s", [{"output": "a", "expected": None}]).judge(judge)["any"].new == 0


def test_a_missing_cell_and_a_gap_in_a_table_stay_errors():
    check = {"type": "equals", "value_from": "expected"}
    rows = [{"output": "null", "expected": None}, {"output": "null"}]
    assert "case 2: its `expected` cell" in gate(check, rows).error
    assert [case.expects_null for case in lg.load(rows)] == [True, False]
    assert [case.expects_null for case in lg.load(pd.DataFrame(rows))] == [False, False]
    assert not lg.load([{"output": "null", "expected": float("nan")}])[0].expects_null


def test_the_digest_follows_the_column_that_is_reached_into():
    check = {"type": "contains", "value_from": "gold.dueDate"}
    first, second = (gate(check, [{"output": "ab", "gold": {"dueDate": x}}]) for x in "ab")
    assert first.status == second.status == "pass"
    assert first.digest != second.digest


def test_export_keeps_the_column_and_its_nulls():
    rows = [{"input": "a", "output": {"date": None}, "expected": None, "gold": {"date": None}}]
    checks = [
        lg.checks.Equals(id=name, path="$.date", value_from=source)
        for name, source in [("whole", "expected"), ("part", "gold.date")]
    ]
    lg.Study("s", rows).export("app.gate.yaml", checks)
    assert read_lines("app.cases.jsonl")[0]["expected"] is None
    assert lg.run_gate("app.gate.yaml").status == "pass"


def test_diff_sees_an_edit_inside_the_column(capsys):
    row = {"id": "a", "output": {"date": "May"}, "gold": {"date": "June"}}
    git("init")
    write_gate(DATE | {"value_from": "gold.date"}, [row])
    base = commit()
    write_cases([row | {"gold": {"date": "May"}}])
    assert "`gold` is edited for a" in run(capsys, "diff", "app.gate.yaml", "--base", base)[1]
