"""Every figure counts an input once, and every comparison pairs by it."""

import random

import pytest
from scipy.stats import binomtest, ttest_rel

import llmgate_nb as lg

GOOD = lg.checks.Contains(id="good", value="good")
NAMINGS = {
    "sample_of": lambda n: {"sample_of": f"q{n}"},
    "group": lambda n: {"group": f"q{n}"},
    "input": lambda n: {"input": f"Question {n}"},
    "passages": lambda n: {"input": "Summarise.", "contexts": [f"Text {n}"]},
}


def rows_of(passes, samples=8, naming="input", **columns):
    """`passes` says, for each input, how many of its samples are good."""
    return [
        {"id": f"c{n}-{k}", "output": "good" if k < good else "bad", "label": k < good}
        | NAMINGS[naming](n)
        | columns
        for n, good in enumerate(passes)
        for k in range(samples)
    ]


def compared(before, after):
    return lg.Study("study", before).compare(after, checks=[GOOD])["good"]


def ends(estimate):
    return pytest.approx((estimate.low, estimate.high))


@pytest.mark.parametrize("naming", NAMINGS)
def test_outputs_that_pass_and_fail_together_are_worth_one(naming):
    rows = rows_of([8] * 24 + [0] * 6, naming=naming, expected="good")
    study = lg.Study("study", rows)
    study.judge(lg.judges.function(lambda case: case.id < "c2", id="j"))

    def exact(count, total):
        return tuple(binomtest(count, total).proportion_ci())

    assert exact(24, 30) == ends(study.accuracy().overall)
    assert exact(24, 30) == ends(study.reliability().pass_all(2))
    assert exact(6, 30) == ends(study.failure_rate()["j"].estimate)
    assert exact(12, 24) == ends(study.agreement()["j"].true_positive_rate)
    assert exact(6, 6) == ends(study.evaluate([GOOD]).caught)


def test_outputs_that_vary_within_an_input_are_worth_more():
    overall = lg.Study("study", rows_of([6, 7] * 15, expected="good")).accuracy().overall
    assert overall.low > 0.7 > binomtest(24, 30).proportion_ci().low


@pytest.mark.parametrize("columns", [{}, {"input": "Tell a joke."}])
def test_cases_with_no_input_of_their_own_stand_alone(columns):
    rows = [{"output": "ab"[n < 5], "expected": "a"} | columns for n in range(50)]
    overall = lg.Study("study", rows).accuracy().overall
    assert tuple(binomtest(45, 50).proportion_ci()) == ends(overall)


def test_labels_on_whole_inputs_correct_a_judge_no_more_surely_than_one_label_on_each():
    def width(samples):
        rows = rows_of([samples, samples, samples, 0] * 20, samples)
        rows = [row | {"label": None} if n >= 40 * samples else row for n, row in enumerate(rows)]
        study = lg.Study(f"study-{samples}", rows)
        study.judge(lg.judges.function(lambda case: case.output == "good", id="j"))
        found = study.failure_rate()["j"]
        assert found.method == "corrected"
        return found.estimate.high - found.estimate.low

    assert width(8) == pytest.approx(width(1))


@pytest.mark.parametrize("inputs", [10, 30])
def test_it_is_worse_if_every_input_loses_one_sample_of_eight(inputs):
    result = compared(rows_of([8] * inputs), rows_of([7] * inputs))
    assert (result.ruling, result.difference.total) == ("worse", inputs)
    assert str(result.difference).startswith("-12.5 points (-")


def test_two_inputs_that_change_alike_are_not_enough():
    assert compared(rows_of([8, 8]), rows_of([7, 7])).ruling == "no clear change"


def test_the_ruling_is_the_t_tests_unless_that_is_close():
    rng, rulings = random.Random(0), set()
    for _ in range(30):
        old, new = (
            [sum(rng.random() < p for _ in range(8)) for _ in range(30)] for p in (0.8, 0.7)
        )
        p = ttest_rel(old, new).pvalue
        if not 0.04 < p < 0.05:
            rulings.add((p < 0.05, compared(rows_of(old), rows_of(new)).ruling))
    assert rulings == {(True, "worse"), (False, "no clear change")}


def test_fewer_samples_do_not_pass_for_a_better_app():
    """At this rate, 30 single samples show no failure one time in three."""
    before, after = rows_of([7] * 9 + [8] * 21), rows_of([1] * 30, samples=1)
    assert compared(before, after).ruling == "no clear change"


@pytest.mark.parametrize("prefix", ["", "new-"])
def test_passages_that_the_app_found_do_not_part_an_input(prefix):
    before = rows_of([1] * 20, 1, contexts=["old"])
    after = [row | {"id": prefix + row["id"]} for row in rows_of([0] * 20, 1, contexts=["new"])]
    result = compared(before, after)
    assert (result.ruling, result.difference.total, len(result.changed)) == ("worse", 20, 20)


def test_a_recording_pairs_with_one_that_has_more_samples():
    before = [{"id": f"q{n}", "input": n, "output": "good"} for n in range(20)]
    after = [
        row | {"id": f"{row['id']}#{k}", "sample_of": row["id"], "output": "bad"}
        for row in before
        for k in (1, 2)
    ]
    assert compared(before, after).difference.total == 20


def test_the_leaderboard_counts_equal_inputs_once():
    rows = rows_of([8] * 10, variant="a") + rows_of([8] * 9 + [0], variant="b")
    board = lg.Study("study", rows).leaderboard()
    assert board["b"].ruling == "not clearly worse"
    assert "on 10 inputs" in repr(board)


def test_samples_do_not_split_a_group_that_fails_as_one():
    rows = [
        {"id": f"d{d}q{q}#{k}", "group": f"d{d}", "sample_of": f"d{d}q{q}", "expected": "good"}
        | {"output": "good" if d < 16 else "bad", "label": d < 16}
        for d in range(20)
        for q in range(5)
        for k in range(2)
    ]
    study = lg.Study("study", rows)
    assert tuple(binomtest(16, 20).proportion_ci()) == ends(study.accuracy().overall)
    assert study.reliability().pass_all(2).total == 100


@pytest.mark.parametrize(
    "input_of",
    [lambda n: "hi" if n % 4 == 0 else f"q{n}", lambda n: f"Task {n % 2}", lambda n: str(n == 0)],
)
def test_a_stock_phrase_or_a_fixed_instruction_is_not_one_input(input_of):
    def rows(good):
        return [
            {"id": f"c{n}", "input": input_of(n), "output": "good" if n < good else "bad"}
            | {"expected": "good", "document": f"Text {n}"}
            for n in range(400)
        ]

    overall = lg.Study("study", rows(380)).accuracy().overall
    assert tuple(binomtest(380, 400).proportion_ci()) == ends(overall)
    assert compared(rows(380), rows(340)).ruling == "worse"
