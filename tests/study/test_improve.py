import re
from pathlib import Path

import pytest
from msgspec.structs import replace
from workbench_user import User

import llmgate_nb as lg
from llmgate_nb.study.advisory import read_advisory

from endpoint import completion, failure, verdict

pytest.importorskip("gepa", reason="it has no release for Python 3.15")

RUBRIC = lg.judges.Rubric("good", "It is polite.", model="m")
NEW = "It is polite, and promises no date."


def make_study(bad_output="It comes on Monday"):
    """Two answers to each of 30 questions. Those that promise a day are bad."""
    rows = [
        {
            "id": f"c-{n}",
            "input": f"Question <{n // 2}>",
            "output": f"{'It is on its way' if n % 4 else bad_output} #{n}.",
        }
        for n in range(60)
    ]
    study = lg.Study("study", rows)
    for n in range(60 if not study.labels() else 0):
        study.label(f"c-{n}", bool(n % 4), note="" if n % 4 else f"It promises a date <{n // 2}>.")
    return study


def is_rewrite(request):
    return "Old criteria" in request["messages"][1]["content"]


@pytest.fixture
def model(endpoint, monkeypatch):
    """A judge that fails a promise only if its system message has `learns_from`."""
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)

    def behave(learns_from="promises no date", rewrite=None):
        def answer(request):
            system, user = (message["content"] for message in request["messages"])
            if is_rewrite(request):
                return rewrite or completion({"criteria": NEW})
            return verdict("fail" if learns_from in system and "Monday" in user else "pass")

        endpoint.answer = answer
        return answer

    return behave


def test_it_learns_the_rule_and_a_rerun_needs_no_key(model, endpoint, monkeypatch):
    model()
    study = make_study()
    found = study.improve(RUBRIC)
    assert (found.better, found.before.value, found.after.value) == (True, 0.5, 1.0)
    assert found.judge.criteria == NEW
    assert study.versions("good") == [RUBRIC]

    # Notes name their question too, so this covers all that the search was shown.
    asked = [set(re.findall(r"<(\d+)>", str(request))) for request in endpoint.requests]
    tests = 2 * found.after.total
    searched, tested = set().union(*asked[:-tests]), set().union(*asked[-tests:])
    assert (len(tested), searched & tested) == (found.after.total / 2, set())

    monkeypatch.delenv("OPENAI_BASE_URL")
    assert repr(make_study().improve(RUBRIC)) == repr(found)


def test_examples_are_picked_exported_and_left_out_of_agreement(model):
    model(learns_from="Worked example")
    study = make_study()
    found = study.improve(RUBRIC)
    assert (found.better, found.judge.criteria) == (True, RUBRIC.criteria)
    bad, good = found.judge.examples
    assert (bad["verdict"], good["verdict"]) == ("fail", "pass")
    assert bad["reason"].startswith("It promises a date")
    study.judge(found.judge)
    result = study.agreement()["good"]
    assert (result.true_negatives, result.true_positives, result.examples) == (14, 44, 2)
    study.export("app.gate.yaml", [lg.checks.WordCount(max=50)])
    [exported] = read_advisory(Path("app.advisory.yaml")).judges
    assert study.judge(exported)["good"].new == 0


def test_an_output_with_a_secret_is_no_example_and_is_masked_for_the_rewrite(model, endpoint):
    model(learns_from="Worked example")
    found = make_study("Write to ann.lee@mail.org on Monday").improve(RUBRIC)
    assert [example["verdict"] for example in found.candidate.examples] == ["pass"]
    assert "ann.lee" not in str([*filter(is_rewrite, endpoint.requests)])


def test_a_judge_that_cannot_learn_is_no_better_and_stops_within_max_calls(
    model, endpoint, monkeypatch
):
    model(learns_from="nothing at all")
    found = make_study().improve(RUBRIC, max_calls=130)
    assert (found.better, found.judge, "No better" in repr(found)) == (False, RUBRIC, True)
    assert len(endpoint.requests) <= 130
    with monkeypatch.context() as keyless:
        keyless.delenv("OPENAI_BASE_URL")
        assert repr(make_study().improve(RUBRIC, max_calls=130)) == repr(found)
    make_study().improve(RUBRIC, max_calls=230)
    assert 130 < len(endpoint.requests) <= 230


def test_a_gain_on_a_few_cases_is_within_noise(model):
    model()
    found = lg.Study("few", list(make_study().cases)[:24]).improve(RUBRIC)
    assert (found.after.value, found.better) == (1.0, False)
    assert (found.judge, found.candidate.criteria) == (RUBRIC, NEW)


def test_retries_count_and_the_next_run_goes_on(model, endpoint):
    answer = model()
    endpoint.answer = lambda r: (
        failure(429, "slow down") if len(endpoint.requests) % 2 else answer(r)
    )
    with pytest.raises(lg.LlmgateError, match=r"max_calls.*run it again"):
        make_study().improve(RUBRIC, max_calls=110, concurrency=1)
    assert len(endpoint.requests) == 110
    answered = endpoint.requests[1::2]
    model()
    assert make_study().improve(RUBRIC, max_calls=110).better
    assert not [request for request in endpoint.requests[110:] if request in answered]


def test_a_failed_call_is_an_error_and_not_a_wrong_answer(model, endpoint):
    answer = model()
    endpoint.answer = lambda r: failure(400, "too long") if "#1" in str(r) else answer(r)
    with pytest.raises(lg.LlmgateError, match=r"a call failed for case c-1.*too long"):
        make_study().improve(RUBRIC)


def test_a_rewriter_that_cannot_be_used_is_an_error(model, endpoint):
    model(rewrite=failure(404, "no such model"))
    with pytest.raises(lg.LlmgateError, match="there is no model big"):
        make_study().improve(RUBRIC, rewriter="big")
    assert sum(map(is_rewrite, endpoint.requests)) == 1


def test_unusable_rewrites_are_counted(model):
    model(rewrite=completion("Be stricter."))
    assert "could not be used" in repr(make_study().improve(RUBRIC, max_calls=130))


@pytest.mark.parametrize(
    ("judge", "calls", "cause"),
    [
        (RUBRIC, 20, "one round of the search"),
        (lg.judges.Relevance("r", model="m"), 500, "is no Rubric"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(model, endpoint, judge, calls, cause):
    with pytest.raises(lg.LlmgateError, match=cause):
        make_study().improve(judge, max_calls=calls)
    assert endpoint.requests == []


def test_a_version_that_was_only_tried_does_not_join_the_study(model):
    model(learns_from="nothing at all")
    study = make_study()
    study.judge(RUBRIC)
    renamed = replace(RUBRIC, id="renamed")
    assert not study.improve(renamed, max_calls=130).better
    assert study.versions("renamed") == [renamed]


def test_later_figures_say_what_it_learnt_from_and_a_second_search_is_not_tested_on_that(
    model, endpoint
):
    model()
    study = make_study()
    found = study.improve(RUBRIC)
    tested = {re.search(r"#\d+", str(r))[0] for r in endpoint.requests[-found.after.total :]}
    study.judge(found.judge)
    remark = f"good learnt from {60 - len(tested)} of these cases"
    assert f"{remark}, which flatters it. On the others, good outputs passed: 18 of 18" in repr(
        study.agreement()
    )
    assert remark in repr(study.calibrate("good"))
    assert "learnt" not in repr(study.calibrate(RUBRIC))
    user = User(study, view="judges")
    assert f"It learnt from {60 - len(tested)} of these cases" in user.text
    # 18 of 18. Six of their inputs have two of them, so they are worth 18² / 30: 0.025 ** (1 / 10.8).
    assert "It passes 100.0% (71.0 to 100.0) of the other good ones." in user.text
    learnt = user.do("show", "Cases that good learnt from").listed()
    assert learnt
    assert tested.isdisjoint(name.replace("c-", "#") for name in learnt)

    # The 12 inputs that the first search never saw are split anew, and 4 of them test.
    assert study.improve(found.judge, seed=1).after.total == 2 * 4


def test_cases_that_look_the_same_to_the_judge_are_not_held_out_from_each_other(model, endpoint):
    rows = [
        {"input": f"Question {n}", "output": f"Canned reply {n % 4}.", "label": n % 2 == 0}
        for n in range(120)
    ]
    sees_the_output_alone = replace(RUBRIC, template="Grade: {{output}}")
    with pytest.raises(lg.LlmgateError, match="good ones for 2 and bad ones for 2"):
        lg.Study("canned", rows).improve(sees_the_output_alone)
    assert endpoint.requests == []


def test_replies_with_no_verdict_are_counted_and_too_many_stop_the_search(model, endpoint):
    answer = model()

    def mute_on(ends):
        endpoint.answer = lambda r: (
            completion("Hm.") if re.search(ends, str(r)) and not is_rewrite(r) else answer(r)
        )

    mute_on(r"#\d*[135]\.")
    assert re.search(
        r"no verdict count as wrong: (\d+) before and \1 after",
        repr(make_study().improve(RUBRIC, max_calls=130)),
    )
    mute_on("#")
    asked = len(endpoint.requests)
    with pytest.raises(lg.LlmgateError, match="gave no verdict on 12 of 12 cases"):
        make_study().improve(replace(RUBRIC, criteria="It is kind."))
    assert len(endpoint.requests) == asked + 12
