import pytest

import llmgate_nb as lg

from support import gate, numbered


def picture(result):
    return lg.plot(result).properties(title="Mine")._repr_mimebundle_()["image/svg+xml"]


def test_a_verdict_is_drawn_offline_with_names_as_text():
    svg = picture(gate({"id": "<b>", "type": "is-json"}, numbered("{}", "x")))
    assert "FAIL: 1 of 2 pass" in svg
    assert "&lt;b&gt;" in svg


def test_stability_is_drawn_for_tested_and_untested_judges():
    study = lg.Study("study", numbered("a"))
    answers = [0, 1]
    study.judge(lg.judges.function(lambda case: answers.pop(), id="coin"), repeats=2)
    study.judge(lg.judges.function(lambda case: 1, id="once"))
    svg = picture(study.stability())
    assert "flips: 1 of 1" in svg
    assert "not tested" in svg


def test_what_has_no_chart_is_refused():
    with pytest.raises(lg.LlmgateError, match="no chart for a list"):
        lg.plot([])
