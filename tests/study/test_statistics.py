import numpy as np
import pytest
import scipy.stats
from scipy.stats import binom, binomtest

import llmgate_nb as lg
from llmgate_nb.statistics.intervals import bounded_mean, quantile


def study_of(scores, columns=None, *, folder="study", threshold=None):
    """A case for each list of scores. `columns` gives a list of cells for each column."""
    rows = [
        {"id": f"c{n}", "output": f"text {n:04}"}
        | {name: cells[n] for name, cells in (columns or {}).items()}
        for n in range(len(scores))
    ]
    study = lg.Study(folder, rows)
    judgements = [
        {"id": f"c{n}", "judge": "j", "repeat": r, "score": s}
        for n, row in enumerate(scores)
        for r, s in enumerate(row)
    ]
    study.add_judgements(judgements, threshold=threshold)
    return study


def drawn(result):
    return lg.plot(result)._repr_mimebundle_()["image/svg+xml"]


def test_the_interval_for_a_mean_is_the_exact_one_on_zeros_and_ones():
    for ones in (0, 3, 20):
        estimate = bounded_mean([1] * ones + [0] * (20 - ones), 0, 1)
        assert (estimate.low, estimate.high) == pytest.approx(
            tuple(binomtest(ones, 20).proportion_ci())
        )


def test_disagreement_and_alpha_match_a_count_by_hand():
    result = study_of([[1, 1, 1], [1, 1, 0], [0, 0, 0], [0, None, None]]).stability()["j"]
    assert result.disagreement.value == pytest.approx(2 / 9)  # 2 of the 9 pairs differ.
    assert result.alpha == pytest.approx(1 - (2 / 9) / (5 * 4 / 36))  # Against 20 of all 36 pairs.
    assert (result.failed, result.untested) == (2, 1)


def test_alpha_copes_with_scores_that_are_all_different():
    steady = [[n + 0.001, n + 0.002] for n in range(500)]
    assert study_of(steady).stability()["j"].alpha == pytest.approx(1, abs=0.001)


def test_the_queue_risk_of_one_flipping_case_is_its_chance_of_failing():
    risk = study_of([[1] * 5] * 9 + [[1, 1, 1, 0, 0]]).queue_risk("j", np.float64(0.95))
    assert risk.risk.value == pytest.approx(0.4, abs=0.02)
    assert risk.risk.low < 0.4 < risk.risk.high
    assert [risk.at(threshold).value for threshold in (0.9, 1.01)] == [0, 1]
    assert risk.run_means == pytest.approx([1, 1, 1, 0.9, 0.9])
    assert risk.to_frame()["blocked"].is_monotonic_increasing
    assert "is blocked 40% of the time" in drawn(risk)


def test_the_queue_risk_of_a_coin_follows_the_binomial():
    """Pairs of tosses as they come on average: without the correction for 2 repeats this gives 2%."""
    risk = study_of([[0, 0], [0, 1], [1, 0], [1, 1]] * 100).queue_risk("j", 0.464)
    assert risk.risk.value == pytest.approx(binom.cdf(185, 400, 0.5), abs=0.02)


def test_a_steady_judge_blocks_never_or_always_and_one_run_tells_nothing():
    risk = study_of([[0.7, 0.7]] * 3).queue_risk("j", 0.7)
    assert (risk.risk.value, risk.at(0.71).value) == (0, 1)
    with pytest.raises(lg.LlmgateError, match="repeats=5"):
        study_of([[1]], folder="once").queue_risk("j", 0.5)


def test_agreement_counts_by_the_majority_of_repeats():
    scores = [[1, 1, 0]] * 20 + [[0, 0, 1]] * 5 + [[1]] * 10 + [[0]] * 15 + [[None], [1]]
    agreement = study_of(scores, {"label": ["pass"] * 25 + ["fail"] * 26 + [None]}).agreement()
    result = agreement["j"]
    assert (
        result.true_positives,
        result.false_negatives,
        result.false_positives,
        result.true_negatives,
    ) == (20, 5, 10, 15)
    assert (result.true_positive_rate.value, result.true_negative_rate.value) == (0.8, 0.6)
    assert result.kappa == pytest.approx((0.7 - 0.5) / (1 - 0.5))
    assert (result.unjudged, result.failed) == (1, 1)
    assert [row["id"] for row in agreement.disputes] == [f"c{n}" for n in range(20, 35)]
    assert "kappa 0.40" in drawn(agreement)


def test_scales_correlate_with_the_scores_of_labels_or_of_a_column():
    study = study_of([[1, 1], [1, 3], [3, 3]], {"human": ["1", "3", "2"]})
    assert study.agreement(score_column="human")["j"].pearson == pytest.approx(0.5)
    for name, score in (("c0", 5), ("c1", 4), ("c2", 0)):
        study.label(name, "pass", score=score)
    assert study.agreement()["j"].spearman == pytest.approx(-1)


def test_length_bias_is_what_the_labels_do_not_explain():
    lengths = [n * 7 % 40 for n in range(40)]
    columns = {"output": ["x" * n for n in lengths], "label": [n >= 20 for n in lengths]}
    biased = study_of([[n] for n in lengths], columns).agreement()
    fair = study_of(
        [[(n >= 20) * 10 + (n % 4 in (1, 2))] for n in lengths], columns, folder="fair"
    ).agreement()
    assert biased["j"].length_bias == pytest.approx(1)
    assert "scores longer outputs higher" in repr(biased)
    assert abs(fair["j"].length_bias) < 0.2


def test_agreement_needs_labels():
    with pytest.raises(lg.LlmgateError, match="no case has a label"):
        study_of([[1]]).agreement()


def labelled(study, marks, drawn):
    for number, label in marks.items():
        study.label(f"c{number}", label, drawn=drawn)
    return study


def test_a_few_random_labels_correct_the_judges_count():
    """The judge fails 30%. Half of those are bad and none of the rest, so 15% are."""
    marks = dict.fromkeys(range(12), "fail") | dict.fromkeys(
        [*range(12, 24), *range(300, 356)], "pass"
    )
    rates = labelled(study_of([[0]] * 300 + [[1]] * 700), marks, "random").failure_rate()
    result = rates["j"]
    assert (result.method, result.judge_alone.value, result.estimate.value) == (
        "corrected",
        0.3,
        pytest.approx(0.15),
    )
    assert result.estimate.low < 0.15 < result.estimate.high < 0.3
    assert "j, corrected" in drawn(rates)


def test_a_weak_judge_is_left_out_of_the_failure_rate():
    marks = {0: "fail", 1: "pass", 2: "pass", 50: "fail", 51: "pass", 52: "pass"}
    rates = labelled(study_of([[0]] * 50 + [[1]] * 50), marks, "random").failure_rate()
    assert (rates["j"].method, rates["j"].estimate.value) == ("labels alone", 2 / 6)
    assert "too weak" in repr(rates)


def test_labels_that_were_picked_give_no_failure_rate():
    study = labelled(study_of([[0]] * 10), {0: "fail"}, "informative")
    assert study.failure_rate()["j"].estimate is None
    assert "not drawn at random" in repr(study.failure_rate())
    assert study.failure_rate(assume_random=True)["j"].estimate.value == 1
    assert "holds only if" in repr(
        study_of([[0]] * 2, {"label": ["fail", None]}, folder="b").failure_rate()
    )


def test_labels_give_a_failure_rate_with_no_judge():
    rows = [{"output": f"text {n}", "label": n >= 90} for n in range(900)]
    rates = lg.Study("study", rows).failure_rate()
    estimate = rates["labels"].estimate
    assert (estimate.low, estimate.high) == pytest.approx(tuple(binomtest(90, 900).proportion_ci()))
    assert "labels alone" in drawn(rates)


def test_accuracy_counts_broken_outputs_as_wrong():
    pairs = [("a", '{"c": "a"}')] * 3 + [
        ("a", '{"c": "b"}'),
        ("b", '{"c": "b"}'),
        ("b", "prose"),
        ("b", None),
    ]
    rows = [{"expected": e, "output": o} for e, o in pairs] + [{"output": "x"}]
    result = lg.Study("study", rows).accuracy("$.c")
    assert (result.overall.count, result.overall.total, len(result.mistakes)) == (4, 7, 3)
    frame = result.to_frame().set_index("class")
    assert frame[["precision", "recall"]].to_numpy().tolist() == [[1, 3 / 4], [1 / 2, 1 / 3]]
    assert [row["answer"] for row in result.confusion if row["expected"] == "b"] == [
        "(no output)",
        "(unreadable)",
        "b",
    ]
    assert "(unreadable)" in drawn(result)
    with pytest.raises(lg.LlmgateError, match="no case has `expected`"):
        lg.Study("study", [{"output": "a"}]).accuracy()


def test_compare_pairs_cases_and_lists_those_that_changed():
    before = study_of([[1]] * 39 + [[0]], folder="before")
    after = study_of([[0]] * 13 + [[1]] * 28, folder="after")
    comparison = before.compare(after)
    result = comparison["j"]
    assert (result.ruling, result.difference.value, comparison.unpaired) == (
        "worse",
        pytest.approx(-0.3),
        1,
    )
    assert [row["change"] for row in comparison.changed] == ["broke"] * 13 + ["mended"]
    assert after.compare(before)["j"].ruling == "better"
    assert "worse: 97.5% to 67.5%" in drawn(comparison)


def test_rows_of_one_group_are_one_piece_of_evidence():
    groups = {"group": [n // 10 for n in range(40)]}
    before = study_of([[1]] * 40, groups, folder="before")
    result = before.compare(study_of([[0]] * 10 + [[1]] * 30, groups, folder="after"))["j"]
    assert (result.difference.total, result.ruling) == (4, "no clear change")


def test_no_change_seen_still_has_an_interval_and_a_crash_counts():
    rows = [{"id": n, "output": "{}"} for n in range(20)]
    study = lg.Study("study", rows)
    same = study.compare(rows, checks=[lg.checks.IsJson()])["is-json"].difference
    assert (same.value, same.high, same.low) == (
        0,
        pytest.approx(1 - 0.025 ** (1 / 20)),
        pytest.approx(-same.high),
    )
    with pytest.raises(lg.LlmgateError, match="nothing measures both sides"):
        study.compare(rows)
    study.judge(lg.judges.function(lambda case: 1, id="j"))
    assert study.compare([{"id": 0}, *rows[1:]])["j"].after == 0.95
    with pytest.raises(lg.LlmgateError, match="nothing to pair"):
        study.compare([row | {"input": "another"} for row in rows])


def test_labels_are_compared_only_once_changed_outputs_have_them():
    before = [{"id": 1, "output": "a", "label": "pass"}, {"id": 2, "output": "b", "label": "pass"}]
    study = lg.Study("study", before)
    with pytest.raises(lg.LlmgateError, match="nothing measures"):
        study.compare([before[0], {"id": 2, "output": "c"}])
    assert (
        study.compare([before[0], {"id": 2, "output": "c", "label": "fail"}])["labels"].after == 0.5
    )


def test_a_comparison_with_unjudged_changes_gives_no_ruling():
    rows = [{"id": n, "output": f"good {n}"} for n in range(20)]
    study = lg.Study("study", rows)
    study.judge(lg.judges.function(lambda case: "good" in case.output, id="j"))
    comparison = study.compare([row | {"output": "bad"} for row in rows[:8]] + rows[8:])
    assert (comparison["j"].ruling, comparison["j"].unmeasured) == ("incomplete", 8)


def test_a_random_draw_survives_a_second_look_but_not_a_new_output():
    study = labelled(study_of([[1]] * 10), {0: "fail", 1: "pass"}, "random")
    study.label("c0", "fail", source="model")
    assert study.failure_rate()["j"].estimate.value == 0.5
    assert "Made by a model, not a person: 1 label" in repr(study.agreement())
    later = study_of([[1]] * 10, {"output": ["new", *(f"text {n:04}" for n in range(1, 10))]})
    assert later.failure_rate()["j"].method == "declined"


def test_cases_that_share_judgements_are_one_piece_of_evidence():
    answers = iter([1, 1, 1, 0])
    study = lg.Study("study", [{"output": "same"}] * 50)
    study.judge(lg.judges.function(lambda case: next(answers), id="j"), repeats=4)
    assert (study.stability()["j"].flipped.total, len(study.stability().flips)) == (1, 50)
    assert study.queue_risk("j", 0.5).risk.value == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("shapes", [(0.3, 0.2), (1, 1), (1, 20), (7.5, 2), (4e5, 6e5), (2, 1e6)])
@pytest.mark.parametrize("level", [0.0001, 0.025, 0.5, 0.975])
def test_the_beta_quantile_is_scipys(shapes, level):
    law = scipy.stats.beta(*shapes)
    assert quantile(law.mean(), law.var(), level) == pytest.approx(law.ppf(level), abs=1e-9)
