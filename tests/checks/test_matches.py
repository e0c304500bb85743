"""The check `matches`."""

from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

import llmgate_nb as lg
from llmgate_nb.checks.evaluate import miss

from support import answer, gate

MATCHES = {"type": "matches", "value_from": "expected"}


@pytest.mark.parametrize(
    ("expected", "output", "keys", "said"),
    [
        ({"a": 1, "b": None}, '{ "b": null, "a": 1.0 }', {}, "yes"),
        ({"a": 1}, {"a": True}, {"tolerance": 5}, "no"),
        ({"a": False}, {"a": 0}, {}, "no"),
        ({"a": 1}, {"a": "1"}, {}, "no"),
        ({"a": None}, {}, {}, "no"),
        ({"a": None}, {"a": ""}, {}, "no"),
        ({"a": []}, {"a": None}, {}, "no"),
        ({"a": []}, {"a": {}}, {}, "no"),
        ({"a": 1}, {"a": 1, "b": None}, {}, "no"),
        ({}, {"a": 1}, {}, "no"),
        ([], "[]", {}, "yes"),
        (None, "null", {}, "yes"),
        (None, {"a": 1}, {}, "no"),
        ({"a": 1}, {"a": 1.01}, {"tolerance": 0.01}, "yes"),
        ({"a": 1}, {"a": 0.9899}, {"tolerance": 0.01}, "no"),
        ({"a": 2**53}, {"a": 2**53 + 1}, {}, "no"),
        ({"a": [1, 2]}, {"a": [2, 1]}, {}, "no"),
        ({"a": [[1, 2], [3]]}, {"a": [[3], [2, 1]]}, {"unordered": True}, "yes"),
        ([1, 1, 2], [1, 2, 2], {"unordered": True}, "no"),
        ([1], [True], {"unordered": True}, "no"),
        ([2, 1], [2, 3], {"unordered": True, "tolerance": 1}, "yes"),
        ({"a": "Café"}, {"a": "Cafe\u0301"}, {}, "yes"),
        ({"a": "May"}, {"a": "MAY"}, {}, "no"),
        ({"a": ["May"]}, {"a": ["MAY"]}, {"ignore_case": True}, "yes"),
        ({"a": "May"}, {"A": "May"}, {"ignore_case": True}, "no"),
        ({"a": 1, "b": 1}, {"a": 1, "c": 2}, {"ignore": ["$.b", "$.c"]}, "yes"),
        ([{"a": 1, "id": 1}], [{"a": 1, "id": 2}], {"ignore": ["$[*].id"]}, "yes"),
        ([{"a": 1, "id": 1}], [{"a": 2, "id": 1}], {"ignore": ["$..id"]}, "no"),
        ({"a": 1}, {"a": 2}, {"ignore": ["$.*"]}, "error"),
        ({"a": 1}, {"data": {"a": 1, "b": 2}}, {"path": "$.data", "ignore": ["$.b"]}, "yes"),
        ({"a": 1}, 'Here: {"a": 1}', {}, "unreadable"),
        ({"a": 1}, '{"a": 2, "a": 1}', {}, "unreadable"),
        ({"a": 1}, '```json\n{"a": 1}\n```', {"strip_fence": True}, "yes"),
        ({"a": 1}, [{"role": "assistant", "content": '{"a": 1}'}], {}, "yes"),
        # A table's cells.
        ('{"a": 1}', {"a": 1}, {}, "yes"),
        ("{'a': None}", {"a": None}, {}, "yes"),
        ('{"a": 1}', '"{\\"a\\": 1}"', {}, "no"),
        ("9.50", {"a": 9.501}, {"path": "$.a", "tolerance": 0.01}, "yes"),
        ("9.50", {"a": "9.50"}, {"path": "$.a"}, "yes"),
        ('{"a": 1', {"a": 1}, {}, "error"),
        ('{"a": "9.50"}', {"a": 9.5}, {"path": "$.a", "value_from": "expected.a"}, "no"),
        ("", {"a": ""}, {"path": "$.a"}, "error"),
        ('{"a": "9"}', {"a": 9}, {"path": "$.a", "value_from": "expected.a"}, "no"),
    ],
)
def test_what_matches(expected, output, keys, said):
    assert answer(MATCHES | keys, output, expected=expected) == said


def test_a_price_in_a_gate_file_is_a_number():
    check = "- {type: matches, path: $.a, value: 9.90, tolerance: 0.1}"
    assert [gate(check, [{"output": {"a": a}}]).status for a in (10, 11)] == ["pass", "fail"]


def reason(expected, output, **keys):
    return miss(lg.checks.Matches(value=expected, **keys), lg.Case(output=output)).reason


def test_the_reason_names_each_field_that_differs():
    expected = {"ok": 1, "total": 9, "due date": None, "to": {"city": "Oslo"}}
    assert reason(expected, {"d": {"ok": 1, "total": "9", "to": {}, "n": 2}}, path="$.d") == (
        '$.d.total is "9", not 9; $.d["due date"] is missing (expected null); '
        '$.d.to.city is missing (expected "Oslo"); $.d.n is extra (2)'
    )
    assert reason(dict.fromkeys("abcdefg", 1), {}).endswith("also different: $.f, $.g")


def test_in_any_order_the_reason_names_the_field_of_the_nearest_item():
    expected = [{"name": "ink", "price": 2}, {"name": "pen", "price": 1}]
    output = [{"name": "pen", "price": 10}, {"name": "ink", "price": 2}]
    assert reason(expected, output, unordered=True) == "$[0].price is 10, not 1"


SMALL = st.lists(st.integers(0, 5), max_size=5)


@given(SMALL, st.data())
def test_any_order_means_that_some_order_fits(expected, data):
    size = len(expected)
    output = data.draw(st.lists(st.integers(0, 5), min_size=size, max_size=size))
    fits = any(
        all(abs(a - b) <= 1 for a, b in zip(expected, order, strict=True))
        for order in permutations(output)
    )
    check = lg.checks.Matches(value=expected, unordered=True, tolerance=1)
    assert (miss(check, lg.Case(output=output)) is None) == fits


@pytest.mark.parametrize(("levels", "kind"), [(50, "wrong"), (51, "error")])
def test_any_order_has_a_fixed_limit_on_depth(levels, kind):
    expected, output = 1, 2
    for _ in range(levels):
        expected, output = [expected], [output]
    check = lg.checks.Matches(value_from="expected", unordered=True)
    assert miss(check, lg.Case(output=output, expected=expected)).kind == kind


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"ignore": ["date"]}, '`ignore` has "date", which is not a JSONPath'),
        ({"ignore": ["$"]}, "leaves nothing to compare"),
        ({"ignore": ["$.a"]}, "no field that `ignore` leaves"),
        ({"tolerance": -1}, "`tolerance`"),
    ],
)
def test_bad_keys_are_named(keys, said):
    assert said in gate({"type": "matches", "value": {"a": 1}} | keys, [{"output": "1"}]).error


@pytest.mark.parametrize(("text", "value"), [("12345", 12345), ("1.10", 1.1), ("null", None)])
def test_a_column_of_text_does_not_match_the_value_that_it_spells(text, value):
    check = {"type": "matches", "path": "$.zip", "value_from": "zip"}
    assert answer(check, {"zip": value}, zip=text) == "no"
    assert answer(check, {"zip": text}, zip=text) == "yes"
