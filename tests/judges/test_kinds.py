import math
import sys
from types import SimpleNamespace

import pytest

import llmgate_nb as lg
from llmgate_nb.judges import Correctness, Faithfulness, Pairwise, Relevance, Rubric
from llmgate_nb.judges.base import judge_key, open_judge
from llmgate_nb.study.advisory import read_advisory

from endpoint import completion

ROW = {
    "id": "a",
    "input": "Why?",
    "output": "NEW",
    "old": "OLD",
    "expected": "RIGHT",
    "contexts": ["P1", "P2"],
}


def judged(endpoint, kind, *arguments, rows=(ROW,), **fields):
    study = lg.Study("study", rows)
    study.judge(kind("j", *arguments, model="m", base_url=endpoint.url, **fields))
    return study


def asked(request):
    return request["messages"][1]["content"]


def tokens(*parts):
    """Log-probabilities for a reply; a dict is a token with its rivals, the chosen one first."""
    parts = [part if isinstance(part, dict) else {part: 1} for part in parts]
    tops = [[{"token": text, "logprob": math.log(p)} for text, p in part.items()] for part in parts]
    return completion(
        "".join(top[0]["token"] for top in tops),
        logprobs={"content": [top[0] | {"top_logprobs": top} for top in tops]},
    )


@pytest.mark.parametrize(
    ("reply", "status", "score"),
    [
        ({"score": 4}, "ok", 4),
        ({"score": "2"}, "ok", 2),
        ({"score": 7}, "unreadable", None),
        ({"score": 0}, "unreadable", None),
        ({"score": True}, "unreadable", None),
        ({"score": 5, "verdict": "fail"}, "unreadable", None),
    ],
)
def test_a_score_must_lie_on_the_scale(endpoint, reply, status, score):
    endpoint.script(completion({"reason": "r", **reply}))
    [row] = judged(endpoint, Rubric, "Clear.", scale=(1, 5)).judgements()
    assert (row["status"], row["score"]) == (status, score)


def test_a_scale_is_cut_in_the_middle_and_the_reason_is_asked_for_first(endpoint):
    assert Rubric("j", "Clear.", model="m", scale=(1, 5)).threshold == 3
    assert Rubric("j", "Clear.", model="m", scale=(0, 4), threshold=0.5).threshold == 0.5
    judged(endpoint, Rubric, "Clear.", scale=(1, 3), structured=True)
    keys = endpoint.requests[0]["response_format"]["json_schema"]["schema"]["properties"]
    assert (list(keys), keys["score"]["enum"]) == (["reason", "score"], [1, 2, 3])


@pytest.mark.parametrize(
    "fields",
    [{"scale": (5, 1)}, {"threshold": 0}, {"threshold": 4}, {"logprobs": True, "scale": (1, 10)}],
)
def test_settings_that_cannot_work_are_refused(fields):
    with pytest.raises(lg.LlmgateError, match=next(iter(fields))):
        Rubric("j", "Clear.", model="m", **fields)


@pytest.mark.parametrize(
    ("scale", "reply", "score"),
    [
        (
            (1, 5),
            tokens(
                '{"reason": "',
                {"1": 0.5, "2": 0.5},
                '", "score":',
                {" 4": 0.4, "4": 0.2, " 5": 0.2, "x": 0.2},
                "}",
            ),
            4.25,
        ),
        (
            (1, 5),
            tokens('{"reason": "r", "score":', " ", {"2": 0.5, "3": 0.25, "9": 0.25}, "}"),
            7 / 3,
        ),
        (None, tokens('{"reason": "r", "verdict": "', {"pass": 0.6, "fail": 0.2}, '"}'), 0.75),
    ],
)
def test_a_grade_is_weighted_by_its_log_probabilities(endpoint, scale, reply, score):
    endpoint.script(reply)
    [row] = judged(endpoint, Rubric, "Clear.", scale=scale, logprobs=True).judgements()
    assert endpoint.requests[0]["logprobs"] is True
    assert (row["score"], row["details"]["weighted"]) == (pytest.approx(score), True)


def test_without_log_probabilities_the_grade_stands_and_the_run_says_so(endpoint):
    endpoint.script(completion({"reason": "r", "score": 4}))
    study = lg.Study("study", [ROW])
    run = study.judge(
        Rubric("j", "Clear.", model="m", base_url=endpoint.url, scale=(1, 5), logprobs=True)
    )
    assert study.judgements()[0]["score"] == 4
    assert "without log-probabilities" in repr(run)


def test_each_judge_sees_what_it_needs_and_skips_cases_that_lack_it(endpoint):
    study = judged(endpoint, Correctness, rows=[ROW, {"id": "b", "output": "x", "expected": ""}])
    assert [row["id"] for row in study.judgements()] == ["a"]
    judged(endpoint, Relevance)
    correctness, relevance = map(asked, endpoint.requests)
    assert "RIGHT" in correctness
    assert "Why?" in relevance
    assert "RIGHT" not in relevance
    with pytest.raises(lg.LlmgateError, match="`contexts`, which no case has"):
        judged(endpoint, Faithfulness, rows=[{"output": "x"}])


def test_faithfulness_ties_each_claim_to_a_passage_or_to_none(endpoint):
    claims = [
        {"claim": f"C{n}", "reason": "r", "passage": passage}
        for n, passage in enumerate([2, 0, None, 1])
    ]
    endpoint.script(completion({"claims": claims}))
    [row] = judged(endpoint, Faithfulness).judgements()
    assert "Passage 2:\n```\nP2" in asked(endpoint.requests[0])
    assert [claim["passage"] for claim in row["details"]["claims"]] == [2, None, None, 1]
    assert (row["score"], row["reason"]) == (
        0.5,
        '2 of 4 claims supported. Unsupported: "C1"; "C2"',
    )


@pytest.mark.parametrize(
    "reply",
    [{"claims": [{"claim": "c", "passage": 3}]}, {"claims": [{"claim": "c"}]}, {"verdict": "pass"}],
)
def test_claims_that_are_not_as_asked_are_a_failure(endpoint, reply):
    endpoint.script(completion(reply))
    assert judged(endpoint, Faithfulness).judgements()[0]["status"] == "unreadable"


@pytest.mark.parametrize(
    ("prefers", "choices", "flips"),
    [
        (
            lambda text: "A" if text.index("NEW") < text.index("OLD") else "B",
            ["output", "output"],
            0,
        ),
        (lambda text: "A", ["other", "output"], 1),
        (lambda text: "tie", ["tie", "tie"], 0),
    ],
)
def test_a_pair_is_asked_in_both_orders(endpoint, prefers, choices, flips):
    endpoint.answer = lambda request: completion({"reason": "r", "better": prefers(asked(request))})
    study = judged(endpoint, Pairwise, "Helps.", other="old")
    assert [(row["variant"], row["choice"]) for row in study.judgements()] == list(
        zip(["other-first", "output-first"], choices, strict=True)
    )
    result = study.stability()["j"]
    assert (result.order_flipped.count, result.flipped.total) == (flips, 0)
    assert result.ruling == ("flips" if flips else "not tested")


def test_every_kind_survives_the_study_and_the_advisory_file():
    judges = [
        Correctness("a", model="m", scale=(0, 3), options={"reasoning_effort": "low"}),
        Faithfulness("b", model="m", threshold=0.8),
        lg.judges.LocalFaithfulness("c", path="$.reply", threshold=0.6),
        lg.judges.LocalRelevance("d", model="models/mine"),
        Pairwise("e", "Helps.", model="m", other="old", columns=[]),
        Relevance("f", model="m", logprobs=True),
    ]
    lg.Study("study", [ROW]).judge(*judges, max_calls=0)
    path = lg.Study("study", [ROW]).export("app.gate.yaml", [lg.checks.Length(min=1)]).advisory
    assert [(judge_key(j), j.threshold) for j in read_advisory(path).judges] == [
        (judge_key(j), j.threshold) for j in judges
    ]


@pytest.mark.parametrize(
    ("output", "claims"),
    [
        (
            "It is $4.50. Why?\n1. Go home\n好。是",
            ["It is $4.50.", "Why?", "Go home", "好。", "是"],
        ),
        ("Ask Dr. Rao.\n2.", ["Ask Dr. Rao."]),
        ("42", ["42"]),
        ("?!", ["?!"]),
        (" ", []),
    ],
)
def test_the_local_judge_takes_each_sentence_as_a_claim(monkeypatch, output, claims):
    model = SimpleNamespace(
        model=SimpleNamespace(config=SimpleNamespace(id2label={0: "entailment"})),
        predict=lambda pairs, **options: [[1.0] for _ in pairs],
    )
    library = SimpleNamespace(CrossEncoder=lambda name: model)
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    with open_judge(lg.judges.LocalFaithfulness("faithful"), lambda: True) as ask:
        judgement = ask(lg.Case(output=output, contexts=["A passage."]), 0, "")
    assert [claim["claim"] for claim in judgement.details["claims"]] == claims


@pytest.mark.parametrize("threshold", [0.5, 1])
def test_a_pairwise_judge_that_always_picks_the_first_is_right_in_one_order(endpoint, threshold):
    endpoint.script(completion({"reason": "r", "better": "A"}))
    study = judged(
        endpoint,
        Pairwise,
        "Helps.",
        rows=[ROW | {"label": "pass"}],
        other="old",
        threshold=threshold,
    )
    right = {order: rate.count for order, rate in study.agreement()["j"].by_order.items()}
    assert right == {"output-first": 1, "other-first": 0, "both": 0}
