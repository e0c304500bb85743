import sqlite3
from contextlib import closing

import pytest

import llmgate_nb as lg

from support import numbered, write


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


def test_a_newer_or_damaged_store_is_refused():
    lg.Study("study", numbered("a"))
    with closing(sqlite3.connect("study/judgements.sqlite")) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(lg.LlmgateError, match="upgrade"):
        lg.Study("study", numbered("a"))
    write("study/judgements.sqlite", "not a database, " * 20)
    with pytest.raises(lg.LlmgateError, match="not a database"):
        lg.Study("study", numbered("a"))
