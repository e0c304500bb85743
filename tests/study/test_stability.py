import pytest

import llmgate_nb as lg

from support import numbered


def scripted(name, scores, **options):
    """A judge that gives each output the next of its listed scores."""
    queues = {output: list(listed) for output, listed in scores.items()}
    return lg.judges.function(
        lambda case: queues[case.output].pop(0), id=name, version=name, **options
    )


def test_a_judge_flips_when_its_repeats_cross_the_threshold():
    study = lg.Study("study", numbered("steady", "wobbly", "broken", None))
    scores = {"steady": [0.7, 0.9, 0.8], "wobbly": [0.72, 0.68, 0.71], "broken": [None, None, 0.1]}
    study.judge(scripted("j", scores, threshold=0.7), repeats=3)
    result = lg.Study("study", study.cases).stability()["j"]
    assert (result.ruling, result.flipped.count, result.flipped.total) == ("flips", 1, 2)
    assert (result.failed, result.untested) == (2, 2)
    assert [(row["id"], row["passes"], row["fails"]) for row in result.flips] == [("c2", 2, 1)]


def test_repeats_never_prove_a_judge():
    study = lg.Study("study", numbered(*map(str, range(10))))
    study.judge(lg.judges.function(lambda case: 1, id="once"))
    study.judge(lg.judges.function(lambda case: 0, id="twice"), repeats=2)
    frame = study.stability().to_frame().set_index("judge")
    assert frame["ruling"].to_dict() == {"once": "not tested", "twice": "no flip seen"}
    assert frame.loc["twice", "flip_rate_high"] == pytest.approx(1 - 0.025 ** (1 / 10))


def test_identical_cases_count_once_and_the_result_says_so():
    study = lg.Study("study", numbered(*["same"] * 4, *"abcdef"))
    scores = {"same": [0, 1]} | {output: [1, 1] for output in "abcdef"}
    study.judge(scripted("j", scores), repeats=2)
    result = study.stability()
    assert (result["j"].flipped.count, result["j"].flipped.total) == (1, 7)
    assert "the rates of j leave out 3 cases" in repr(result)
    assert len(result.flips) == 4


def test_alpha_is_as_krippendorff_publishes_it():
    """The 4 observers and 12 units of "Computing Krippendorff's Alpha-Reliability" (2011)."""
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    study = lg.Study("study", numbered(*"abcdefghijkl"))
    study.add_judgements(
        [
            {"id": f"c{unit}", "judge": "j", "repeat": repeat, "score": int(value)}
            for repeat, values in enumerate(observers)
            for unit, value in enumerate(values, 1)
            if value != "."
        ]
    )
    assert study.stability()["j"].alpha == pytest.approx(0.849, abs=0.0005)
