"""`tool-sequence`: wildcards, `after`, `confirm`, and the note about a name that matches nothing."""

import pytest
from agents import asks, call, reason, result, runs, says, user

import llmgate_nb as lg
from llmgate_nb.checks import ToolSequence

from support import answer, gate, write_cases, write_gate


def sequence(output, columns=None, **keys):
    return answer({"type": "tool-sequence", **keys}, output, **columns or {})


@pytest.mark.parametrize(
    ("keys", "made", "expected"),
    [
        ({"forbidden": ["cancel_*"]}, "look cancel_trip", "no"),
        ({"forbidden": ["cancel_*"]}, "cancel uncancel_trip", "yes"),
        ({"forbidden": ["*"]}, "look", "no"),
        ({"forbidden": ["a*b*b"]}, "ab", "yes"),
        ({"forbidden": ["a?", "[ab]"]}, "ab a", "yes"),
        ({"forbidden": ["cancel_*"]}, "functions.cancel_trip", "unreadable"),
        ({"required": ["get_*", "get_*"]}, "get_a get_b", "yes"),
        ({"required": ["get_*", "get_*"]}, "get_a", "no"),
        ({"allowed": ["get_*", "pay"]}, "get_a get_a", "yes"),
        ({"allowed": ["get_*", "pay"]}, "get_a wipe", "no"),
        ({"order": ["get_*", "*_trip"]}, "get_a book_trip", "yes"),
        ({"order": ["get_*", "*_trip"]}, "book_trip get_a book_trip", "no"),
        ({"order": ["get_*", "*_trip"]}, "get_trip", "no"),
        ({"order": ["a", "b", "*"]}, "a b c", "yes"),
        ({"after": {"cancel_*": "look"}}, "other", "yes"),
        ({"after": {"cancel_*": "look"}}, "look other cancel_a cancel_b", "yes"),
        ({"after": {"cancel_*": "look"}}, "cancel_a look cancel_b", "no"),
        ({"after": {"cancel_*": "*_trip"}}, "cancel_trip", "no"),
        ({"after": {"*": "log_in"}}, "log_in pay", "yes"),
        ({"after": {"*": "log_in"}}, "pay log_in", "no"),
    ],
)
def test_wildcards_and_after(keys, made, expected):
    assert sequence(runs(*made.split()), **keys) == expected


@pytest.mark.parametrize(
    ("pattern", "output", "expected"),
    [
        ("cancel_*", "cancel_trip(id=1)", "unreadable"),
        ("cancel_*", [says('{"action": "cancel_trip"}')], "unreadable"),
        ("cancel_*", [says('{"cancel_trip": {}}')], "unreadable"),
        ("cancel_*", [says("Hi.") | {"metadata": {"next_tool": "cancel_trip"}}], "unreadable"),
        ("cancel_*", [says('{"cancel_fee": 5}')], "yes"),
        ("call_*", [asks(call("look", id="call_1")), result("ok", id="call_1")], "yes"),
        ("*", "Which flight(s)?", "yes"),
    ],
)
def test_a_wildcard_finds_a_call_in_text_but_not_in_ids_or_prose(pattern, output, expected):
    assert sequence(output, forbidden=[pattern]) == expected


def test_a_call_made_before_the_other_ones_result_is_not_after_it():
    both = [asks(call("look", id="1"), call("pay", id="2")), result("", "1"), result("", "2")]
    said = reason(ToolSequence(after={"pay": "look"}), both)
    assert said == "output calls pay without waiting for the result of look"


PAYS = [asks(call("pay")), result("ok")]
RESULT_AS_USER = [
    {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "1", "name": "look", "input": {}}],
    },
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "yes"}]},
]


@pytest.mark.parametrize(
    ("output", "columns", "expected"),
    [
        ([user("Yes."), says("On it."), *PAYS, *PAYS, user("No!")], {}, "yes"),
        ([user("Yes."), says("Sure?"), user("Wait."), *PAYS, user("Yes.")], {}, "no"),
        ([user("Yes."), *PAYS, user("Thanks."), *PAYS], {}, "no"),
        ([user("Yes."), *RESULT_AS_USER, *PAYS], {}, "yes"),
        ([user("Hm."), *RESULT_AS_USER, *PAYS], {}, "no"),
        ([user("Hm."), *PAYS], {"input": "Yes."}, "no"),
        ([user("Hm."), says("Bye.")], {}, "yes"),
        (PAYS, {"input": "Yes."}, "yes"),
        (PAYS, {"input": [user("Yes."), says("Sure?"), user("No.")]}, "no"),
        (PAYS, {"input": {"text": "No.", "member": "yes"}}, "unreadable"),
        (PAYS, {}, "unreadable"),
        ("Paid.", {"input": "Yes.", "tool_calls": ["pay"]}, "yes"),
        ([user("No."), says("Paid.")], {"input": "Yes.", "tool_calls": ["pay"]}, "unreadable"),
    ],
)
def test_confirm_reads_the_users_latest_turn(output, columns, expected):
    assert sequence(output, columns, confirm={"pay*": r"(?i)\byes\b"}) == expected


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"forbidden": ["a*"], "required": ["ab"]}, "must be called as well"),
        ({"after": {"a": "a"}}, "after itself"),
        ({"confirm": {"a": "(yes)?"}}, "matches any text"),
        ({"confirm": {"a": "\byes\b"}}, "backspace"),
    ],
)
def test_rules_that_cannot_work_are_refused(keys, said):
    with pytest.raises(lg.LlmgateError, match=said):
        ToolSequence(**keys)


def test_a_name_that_matches_no_call_and_no_declared_tool_gets_a_note():
    checks = [
        {"type": "tool-sequence", "forbidden": ["cancle_*", "wipe_*"]},
        {"type": "expected-calls", "value": [], "only": ["zzz"]},
    ]
    rows = [{"output": runs("cancel_trip")}, {"output": "Hi.", "tools": [{"name": "wipe_all"}]}]
    verdict = gate(checks, rows)
    assert verdict.status == "pass"
    [typo], [unknown] = (check.remarks for check in verdict.checks)
    assert typo == "`cancle_*` matches no call and no declared tool; did you mean `cancel_*`?"
    assert unknown.startswith("`zzz` matches no call")


def test_the_note_is_the_same_on_several_processes():
    path = write_gate({"type": "tool-sequence", "after": {"pay": "look", "serach": "look"}})
    write_cases([{"id": "a", "output": runs("look", "pay")}], "a.jsonl")
    write_cases([{"id": "b", "output": runs("search")}], "b.jsonl")
    one, two = (lg.run_gate(path, cases=["a.jsonl", "b.jsonl"], jobs=jobs) for jobs in (1, 2))
    assert one == two
    assert two.checks[0].remarks == [
        "`serach` matches no call and no declared tool; did you mean `search`?"
    ]
