import random

import pytest

import llmgate_nb as lg


def scored(scores, labels, groups=None, folder="study"):
    rows = [
        {
            "id": f"c-{n}",
            "output": f"Answer {n}",
            "label": label,
            "group": str((groups or range(len(labels)))[n]),
        }
        for n, label in enumerate(labels)
    ]
    study = lg.Study(folder, rows)
    given = [{"id": f"c-{n}", "judge": "j", "repeat": 0, "score": x} for n, x in enumerate(scores)]
    study.add_judgements(given, threshold=0.5)
    return study


def test_it_finds_the_threshold_between_two_overlapping_classes():
    chance = random.Random(0)
    labels = [n % 4 > 0 for n in range(400)]
    scores = [chance.gauss(3 if good else 1, 1) for good in labels]
    found = scored(scores, labels).calibrate("j")
    # The best threshold is 2, where one standard deviation each way gives 84.1%.
    assert found.judge.threshold == pytest.approx(2, abs=0.4)
    assert found.better
    assert found.after.low < 0.841 < found.after.high
    at_half = sum(
        (score >= 0.5) / 300 if good else (score < 0.5) / 100
        for score, good in zip(scores, labels, strict=True)
    )
    assert found.before.value == pytest.approx(at_half / 2)


def test_scores_that_say_nothing_of_the_labels_give_no_gain():
    chance, results = random.Random(0), []
    for run in range(15):
        scores = [chance.random() for _ in range(40)]
        results.append(
            scored(scores, [n % 2 == 0 for n in range(40)], folder=f"s{run}").calibrate("j")
        )
    assert [found.judge.threshold for found in results] == [0.5] * 15
    assert "No better" in repr(results[0])
    # Figures from the cases that chose the threshold would lie well above chance.
    assert sum(found.after.value for found in results) / 15 < 0.54


def test_a_gain_in_one_group_counts_once():
    scores, labels = [0.9] * 10 + [0.1] * 10 + [0.6] * 30, [True] * 10 + [False] * 40
    assert scored(scores, labels).calibrate("j").better
    grouped = scored(scores, labels, [*range(20), *[20] * 15, *[21] * 15], "grouped")
    assert not grouped.calibrate("j").better


def test_a_calibrated_function_still_runs_and_is_a_new_version():
    rows = [{"output": "x" * n, "label": n > 20} for n in range(1, 41)]
    study = lg.Study("study", rows)
    study.judge(lg.judges.function(lambda case: len(case.output), id="length"))
    found = study.calibrate("length")
    assert study.judge(found.judge, repeats=2)["length"].new == 40
    assert [judge.threshold for judge in study.versions("length")] == [0.5, 20.5]
    by_version = {row.judge: row.true_negatives for row in study.agreement(versions=True)}
    assert by_version == {"length v1": 0, "length v2": 20}


def test_cases_with_no_score_are_counted():
    found = scored([None, *range(1, 20)], [n > 9 for n in range(20)]).calibrate("j")
    assert (found.after.total, "with no score: 1 labelled case" in repr(found)) == (19, True)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [([None] * 8, "no case has a label"), ([True] * 6 + [False] * 2, "bad ones for 2")],
)
def test_too_few_labels_are_an_error(labels, cause):
    with pytest.raises(lg.LlmgateError, match=cause):
        scored(range(8), labels).calibrate("j")


def test_a_judge_that_has_not_run_is_an_error():
    study = scored(range(12), [True, False] * 6)
    with pytest.raises(lg.LlmgateError, match=r"call study\.judge"):
        study.calibrate(lg.judges.LocalRelevance("near"))


@pytest.mark.parametrize(("threshold", "warned"), [(1, True), (0.4, False)])
def test_local_faithfulness_says_when_it_is_not_calibrated(threshold, warned):
    study = lg.Study("study", [{"output": "Yes.", "contexts": ["Yes."]}])
    run = study.judge(lg.judges.LocalFaithfulness("faithful", threshold=threshold), max_calls=0)
    assert ("not calibrated" in repr(run)) == warned


def test_copies_of_a_few_outputs_are_no_evidence(endpoint):
    rows = [
        {"input": f"Question {n}", "output": f"Canned reply {n % 2}.", "label": n % 2 == 0}
        for n in range(100)
    ]
    study = lg.Study("study", rows)
    study.judge(lg.judges.Rubric("j", "It helps.", columns=[], model="m", base_url=endpoint.url))
    with pytest.raises(lg.LlmgateError, match="look the same to the judge count as one"):
        study.calibrate("j")
