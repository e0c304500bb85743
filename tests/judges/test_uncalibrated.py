"""LocalFaithfulness has no default threshold, and each place that would show its verdict says so."""

import sys
from types import SimpleNamespace

import pytest
from workbench_user import User

import llmgate_nb as lg

import nights
from advised import Project
from support import write_gate

ROWS = [
    {
        "id": f"c{n}",
        "input": f"Question {n // 2}",
        "model": "ab"[n % 2],
        "output": f"True {n}. " + "Invented. " * (1 + 4 * (n % 2)),
        "contexts": ["A passage."],
        "label": "fail" if n % 2 else "pass",
    }
    for n in range(40)
]
SAID = "faithful has no threshold, so it gives no verdict"
IN_A_FILE = {"id": "faithful", "type": "local-faithfulness"}


@pytest.fixture
def study(monkeypatch):
    model = SimpleNamespace(
        model=SimpleNamespace(config=SimpleNamespace(id2label={0: "entailment"})),
        predict=lambda pairs, **options: [[claim.startswith("True")] for _, claim in pairs],
    )
    library = SimpleNamespace(CrossEncoder=lambda name: model)
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    made = lg.Study("study", ROWS)
    assert "gives no verdict" in repr(made.judge(lg.judges.LocalFaithfulness("faithful")))
    made.judge(lg.judges.function(lambda case: 1, id="other"))
    return lg.Study("study", ROWS)


@pytest.mark.parametrize(
    "figure",
    [
        lambda study: study.stability(),
        lambda study: study.agreement(),
        lambda study: study.agreement(versions=True),
        lambda study: study.failure_rate(assume_random=True),
        lambda study: study.compare(ROWS),
        lambda study: study.leaderboard("model"),
        lambda study: study.export("app.gate.yaml", [lg.checks.Length(min=1)]),
    ],
)
def test_a_figure_of_all_judges_leaves_it_out_and_says_why(study, figure, capsys):
    assert "faithful" not in repr(figure(study))
    assert SAID in capsys.readouterr().out


def test_a_figure_of_that_judge_is_refused(study):
    with pytest.raises(lg.LlmgateError, match=SAID):
        study.suggest(target="faithful")


def test_calibration_gives_it_verdicts_from_the_stored_scores(study):
    assert [row["score"] for row in study.judgements(judge="faithful")][:2] == pytest.approx(
        [1 / 2, 1 / 6]
    )
    found = study.calibrate("faithful")
    assert (found.before.value, found.after.value) == (0.5, 1)
    assert "the judge had none" in repr(found)
    assert study.judge(found.judge)["faithful"].new == 0
    assert study.agreement()["faithful"].true_positive_rate.value == 1


def test_the_workbench_says_so_and_can_set_a_threshold(study):
    user = User(study, view="judges")
    assert "faithful gives no verdict yet" in user.text
    for tab in ("cases", "label", "checks", "export", "judges"):
        user.do("tab", tab)
    user.do("edit", "faithful").fill(threshold="0.3").do("close", "save")
    assert "Agreement with the labels" in user.text


def test_advice_says_so(endpoint, capsys):
    project = Project(endpoint, capsys)
    project.advisory(IN_A_FILE)
    project.release()
    assert SAID in project.said
    assert SAID in project.diff()


def test_the_nightly_says_so():
    write_gate({"type": "length", "min": 1}, ROWS)
    nights.advisory(IN_A_FILE)
    assert SAID in nights.page_text(nights.night(1))
