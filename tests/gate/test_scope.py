"""Which cases a check applies to, and what it says when a column or a row is not what it seems."""

import pytest

import llmgate_nb as lg

from support import answer, gate, numbered, write, write_gate


@pytest.mark.parametrize(
    ("wanted", "plain", "odd"),
    [
        ("en", "en", "EN"),
        ("en", "en", "ｅｎ"),
        ("en", "en", "en\xa0"),
        ("é", "é", "e\u0301"),
        ("1", 1, 1.0),
        ("1", "1", "1.00"),
        ("1.5", 1.5, "1.50"),
        ("True", "True", True),
        ("true", True, "TRUE"),
    ],
)
def test_when_skips_no_other_spelling_of_its_value(wanted, plain, odd):
    rows = [{"x": plain, "output": "{}"}, {"x": odd, "output": "No"}, {"x": 10, "output": "No"}]
    [result] = gate(f"- {{type: is-json, when: {{x: {wanted}}}}}", rows).checks
    assert (result.passed, result.failed) == (1, 1)


def test_when_takes_pythons_numbers_and_booleans():
    check = lg.checks.IsJson(when={"vip": True, "tier": [1, 2]})
    with pytest.raises(AssertionError):
        lg.assert_passes(lg.Case(output="No", extra={"vip": True, "tier": 2.0}), check)


@pytest.mark.parametrize(
    ("kind", "column"), [("tool-call", "tools"), ("cites-passages", "contexts")]
)
def test_a_missing_column_is_called_that(kind, column):
    output = {"role": "assistant", "content": "[1]", "tool_calls": [{"name": "f", "args": {}}]}
    assert f"`{column}`, which no case has" in gate({"type": kind}, numbered(output)).error
    with pytest.raises(AssertionError, match=f"no `{column}`"):
        lg.assert_passes(output, "app.gate.yaml")


@pytest.mark.parametrize("row", ["Total,,,17", ",Grand Total:,,17.50", "TOTAL,3,3,=SUM(D2:D4)"])
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_row_of_totals_is_pointed_out(row, jobs):
    rows = "id,input,output,cost\na,Total,Five,8\nb,Hi,Hello,9\n"
    path = write_gate({"type": "length", "max": 9})
    assert "totals" not in str(lg.run_gate(path, cases=write("a.csv", rows)))
    write("a.csv", f"{rows}{row}\n")
    said = f"case {row.split(',')[0] or 3} looks like a spreadsheet's row of totals"
    assert said in str(lg.run_gate(path, cases="a.csv", jobs=jobs))
    assert said in str(lg.load("a.csv"))


@pytest.mark.parametrize("kind", ["contains", "equals", "starts-with", "ends-with", "regex"])
@pytest.mark.parametrize(("value", "output"), [("café", "cafe\u0301"), ("cafe\u0301", "café")])
def test_both_ways_to_write_an_accent_are_one_text(kind, value, output):
    assert answer({"type": kind, "value": value}, output) == "yes"
    assert answer({"type": kind, "value": value, "normalize_unicode": False}, output) == "no"


@pytest.mark.parametrize(
    "check",
    [
        {"type": "is-json"},
        {"type": "contains-json"},
        {"type": "equals", "path": "$.ok", "value": True},
    ],
)
def test_json_with_a_repeated_key_is_unreadable(check):
    assert answer(check, '{"ok": false, "ok": true}') == "unreadable"
