"""`study.reliability()`."""

import doctest
from itertools import combinations
from statistics import fmean

import pytest

import llmgate_nb as lg

GROUPS = ["1111", "1100", "000", "10", "1"]


def study_of(groups, **more):
    rows = [
        {"output": mark, "label": mark, "group": f"g{n}"} | more
        for n, marks in enumerate(groups)
        for mark in marks
    ]
    return lg.Study("study", rows)


@pytest.mark.parametrize("checks", [[], [lg.checks.Equals(value="1", min_pass_rate=0.1)]])
def test_the_estimates_are_the_mean_over_every_choice_of_k_samples(checks):
    result = study_of(GROUPS).reliability(checks)
    for k in range(1, 5):
        draws = [list(combinations(map(int, marks), k)) for marks in GROUPS if len(marks) >= k]
        for estimate, rule in ((result.pass_all(k), all), (result.pass_any(k), any)):
            assert estimate.value == pytest.approx(fmean(fmean(map(rule, d)) for d in draws))
            assert estimate.low < estimate.value <= estimate.high
            assert estimate.total == len(draws)
    assert [(row["group"], row["failed_cases"]) for row in result.flaky] == [
        ("g1", ["7", "8"]),
        ("g3", ["13"]),
    ]
    assert "always passed 2, never passed 1, flaky 2" in repr(result)
    assert "fewer than k samples" in repr(result)


def test_an_output_must_pass_every_check_whatever_its_label():
    checks = [lg.checks.Equals(value="1"), lg.checks.IsJson()]
    assert study_of(["10"], label="fail").reliability(checks).pass_all(1).value == 0.5


def test_a_crash_fails_and_an_unlabelled_output_is_left_out():
    rows = [{"output": "a", "label": "pass"}, {"output": None}, {"output": "b"}]
    result = lg.Study("study", [row | {"group": "g"} for row in rows]).reliability()
    assert result.pass_all(1).value == 0.5
    assert "Left out: 1 case with no label" in repr(result)


def test_the_samples_of_a_recording_go_by_their_input_and_not_by_a_wider_group():
    rows = [{"output": "x", "group": "g", "sample_of": mark, "label": mark} for mark in "1100"]
    assert lg.Study("study", rows).reliability().pass_all(2).value == 0.5


@pytest.mark.parametrize("k", [0, 5, 1.5, True, "2"])
def test_k_is_at_most_the_number_of_samples(k):
    with pytest.raises(lg.LlmgateError, match="from 1 to 4"):
        study_of(GROUPS).reliability().pass_any(k)


@pytest.mark.parametrize(
    ("more", "checks", "said"),
    [
        ({"group": None}, [], "no input has two outputs"),
        ({"label": None}, [], "no case has a label"),
        ({}, [lg.checks.Equals(value_from="gold")], "`gold` cell"),
        ({}, [lg.checks.IsJson(when={"group": "other"})], "matches no case"),
    ],
)
def test_it_says_what_it_lacks(more, checks, said):
    with pytest.raises(lg.LlmgateError, match=said):
        study_of(GROUPS, **more).reliability(checks)


def test_the_chart_shows_both_estimates():
    svg = lg.plot(study_of(["10", "11"]).reliability())._repr_mimebundle_()["image/svg+xml"]
    assert all(text in svg for text in ("pass^k", "pass@k", "50.0% (", "75.0% (", "100.0% ("))


def test_the_examples_of_its_methods_run():
    kind = type(study_of(GROUPS).reliability())
    found = doctest.DocTestFinder().find(kind, globs={"lg": lg})
    results = [doctest.DocTestRunner(verbose=False).run(test) for test in found if test.examples]
    assert [result.failed for result in results] == [0, 0]
