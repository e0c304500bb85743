"""`turns: N` is the answer to the user's Nth message, for a check and for a judge."""

import json

import pytest

import llmgate_nb as lg

from endpoint import completion
from support import answer, gate


def talk(*texts):
    return [{"role": "assistant" if n % 2 else "user", "content": t} for n, t in enumerate(texts)]


def contains(value, turns, **keys):
    return {"type": "contains", "value": value, "turns": turns, **keys}


CALL = {"id": "c", "type": "function", "function": {"name": "find", "arguments": '{"q":"secret"}'}}
TALK = [
    {"role": "system", "content": "Be brief."},
    *talk("Hello", "Hi", "Cancel it"),
    {"role": "assistant", "content": "One moment", "tool_calls": [CALL]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "found"}]},
    {"role": "assistant", "content": "Are you sure?"},
    *talk("Yes", "Cancelled", "Thanks"),
]


def test_it_reads_that_answer_alone():
    found = [answer(contains("sure", n), TALK) for n in (1, 2, 3, 4, 5)]
    assert found == ["no", "yes", "no", "unreadable", "unreadable"]
    assert answer(contains("moment", 2), TALK) == "no"
    [check] = gate(contains("sure", 3), [{"output": TALK}]).checks
    assert "turn 9 of output" in check.failures[0].reason


def test_an_answer_of_calls_alone_is_not_an_earlier_one():
    output = [*talk("Hello", "Hi", "Go"), {"role": "assistant", "tool_calls": [CALL]}]
    assert answer(contains("Hi", 2), output) == "no"
    assert gate(contains("secret", 2, negate=True), [{"output": output}]).status == "fail"


def test_plain_text_answers_the_inputs_last_message():
    assert [answer(contains("Hi", n), "Hi") for n in (1, 2)] == ["yes", "unreadable"]
    history = talk("Hello", "Hi", "Again")
    assert [answer(contains("Hi", n), "Hi", input=history) for n in (1, 2)] == ["unreadable", "yes"]
    assert answer(contains("Again", 2, column="input"), "Hi", input=history) == "yes"


@pytest.mark.parametrize("turns", [0, -1, True, 1.5, "second"])
def test_other_values_are_refused(turns):
    assert "turns" in gate(contains("Hi", turns), [{"output": TALK}]).error


def test_a_judge_sees_the_conversation_only_that_far(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    endpoint.answer = lambda request: completion({"reason": "", "score": 5})
    judge = lg.judges.Rubric(
        "asks", "It asks.", model="m", base_url=endpoint.url, turns=2, scale=(1, 5)
    )
    outputs = [TALK, [*TALK[:-3], *talk("No", "Kept")], talk("Hello", "Hi")]
    study = lg.Study("study", [{"id": str(n), "output": each} for n, each in enumerate(outputs)])
    study.judge(judge)
    assert [row["score"] for row in study.judgements()] == [5, 5, 1]
    [request] = endpoint.requests  # The first two differ only in later turns.
    before, judged = request["messages"][1]["content"].split("Output to judge")
    assert "user: Cancel it" in before
    assert "Are you sure?" in judged
    assert "Cancelled" not in json.dumps(request)


def test_a_judge_that_needs_an_input_takes_it_from_the_conversation(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    study = lg.Study("study", [{"output": TALK}, {"output": talk("Hello", "Hi")}])
    study.judge(lg.judges.Relevance("relevant", model="m", base_url=endpoint.url, turns=2))
    assert [row["score"] for row in study.judgements()] == [1, 0]


def test_a_pairwise_judge_compares_the_same_turn(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    endpoint.answer = lambda request: completion({"reason": "", "better": "tie"})
    judge = lg.judges.Pairwise("p", "Kind.", other="old", model="m", base_url=endpoint.url, turns=1)
    lg.Study(
        "study", [{"output": TALK, "old": talk("Hello", "Good day", "Bye", "Farewell")}]
    ).judge(judge)
    prompts = json.dumps(endpoint.requests)
    assert "Good day" in prompts
    assert "Farewell" not in prompts
