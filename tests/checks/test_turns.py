"""`turns`: a check on text, put to the last, all or any of the assistant's turns."""

import pytest
from agents import asks, call, reason, result, says, user

import llmgate_nb as lg
from llmgate_nb import checks

from support import answer

TALK = [
    user("A question from the user"),
    says("Sir, it is $1,200."),
    asks(call("note", text="rude")),
    result("a result"),
    says("Sir, TODO."),
    user("Go on"),
    says("Sir, goodbye."),
]


def passing(kind, output=TALK, columns=None, **keys):
    modes = ("last", "all", "any")
    return [m for m in modes if not reason(kind(turns=m, **keys), output, **columns or {})]


@pytest.mark.parametrize(
    ("kind", "keys", "modes"),
    [
        (checks.StartsWith, {"value": "Sir"}, ["last", "all", "any"]),
        (checks.Contains, {"value": "goodbye"}, ["last", "any"]),
        (checks.Contains, {"value": "$1"}, ["any"]),
        (checks.ContainsAny, {"value": ["question", "result", "rude"]}, []),
        (checks.ContainsAll, {"value": ["$1", "goodbye"]}, ["any"]),
        (checks.ContainsAll, {"value": ["$1", "absent"]}, []),
        (checks.Contains, {"value": "1200"}, []),
        (checks.Contains, {"value": "1200", "ignore_characters": ","}, ["any"]),
        (checks.WordCount, {"min": 1, "max": 2}, ["last", "any"]),
        (checks.NoPlaceholder, {}, ["last", "any"]),
        (checks.Contains, {"value": "TODO", "negate": True}, ["last"]),
        (checks.Regex, {"value": "rude", "negate": True}, ["last"]),
        (checks.Contains, {"value": "result", "negate": True}, ["last", "all", "any"]),
    ],
)
def test_which_turns_must_pass(kind, keys, modes):
    assert passing(kind, **keys) == modes


def test_a_turn_of_calls_alone_is_skipped_but_an_empty_reply_is_not():
    assert "all" in passing(checks.Length, [says("Hi."), asks(call("end"))], min=1)
    assert passing(checks.Length, [says(""), user("?"), says("Hi.")], min=1) == ["last", "any"]
    assert passing(checks.Length, [asks(call("end"))], min=1) == []


def test_each_turn_has_its_own_refusal_fence_and_sources():
    refused = [says(None) | {"refusal": "Nein."}, user("Bitte"), says("Gut.")]
    assert passing(checks.IsRefusal, refused, negate=True) == ["last"]
    fenced = [says("```json\n1\n```"), user("?"), says("```json\n2\n```")]
    assert passing(checks.IsJson, fenced, strip_fence=True) == ["last", "all", "any"]
    guessed = [user("Price?"), says("It is 40."), asks(call("look")), result("40"), says("40.")]
    assert passing(checks.Grounded, guessed, unit="numbers") == ["last", "any"]


def test_plain_text_is_one_turn_and_a_trace_adds_its_earlier_ones():
    assert passing(checks.Contains, "Hi.", value="Hi") == ["last", "all", "any"]
    trace = {"extra": {"model_outputs": [says("Rude."), says("Hi.")]}}
    assert passing(checks.Contains, "Hi.", trace, value="Rude", negate=True) == ["last"]


def test_in_the_input_the_turns_are_the_users():
    found = passing(checks.Contains, "Hi.", {"input": TALK}, column="input", value="question")
    assert found == ["any"]


@pytest.mark.parametrize("turns", ["all", "any"])
@pytest.mark.parametrize("output", [[user("Hi")], [says("Hi") | {"afterthought": "Bye"}]])
def test_a_conversation_with_no_readable_turn_passes_neither_way(turns, output):
    assert answer({"type": "contains", "value": "Hi", "turns": turns}, output) == "unreadable"


def test_a_turn_that_cannot_be_read_never_counts_as_a_no():
    talk = [says("Soon."), user("?"), says("3")]
    assert answer({"type": "number", "max": 5, "turns": "any"}, talk) == "yes"
    assert answer({"type": "number", "max": 2, "turns": "any"}, talk) == "unreadable"


def test_the_reason_names_the_turn():
    assert reason(checks.NoPlaceholder(turns="all"), TALK).startswith("turn 5 of output holds")
    said = reason(checks.ContainsAll(value=["$1", "absent"], turns="any"), TALK)
    assert said == 'no turn passes; turn 7 of output lacks "absent": "Sir, goodbye."'


def test_a_leak_is_sought_everywhere_whatever_the_turns():
    thought = [says("Hi.") | {"reasoning": "ada@example.org"}]
    assert reason(checks.NoLeak(turns="all"), thought)
    with pytest.raises(lg.LlmgateError, match="cannot be `any` for a leak"):
        checks.NoLeak(turns="any")


def test_turns_do_not_go_with_a_path():
    with pytest.raises(lg.LlmgateError, match="does not go with `path`"):
        checks.Contains(value="a", path="$.reply", turns="all")
