"""tests/stored holds one file of each format, as format 1 wrote it. Add to it, and never remake it."""

import json
import shutil
from pathlib import Path

import pytest

import llmgate_nb as lg

from public_surface import surface
from support import ROOT


@pytest.fixture(autouse=True)
def stored(scratch):
    shutil.copytree(ROOT / "tests/stored", ".", dirs_exist_ok=True)


def test_a_gate_with_its_recipe_and_stamp_gives_the_same_verdict():
    assert (
        lg.run_gate("exports/app.gate.yaml").to_json()
        == Path("verdict.json").read_text("utf-8").strip()
    )


def test_a_study_keeps_its_judgements_labels_and_choices():
    study = lg.Study("study", "app.jsonl")
    run = study.judge(lg.judges.Rubric("right", "The category fits.", model="m"), repeats=2)[
        "right"
    ]
    assert (run.stored, run.new) == (6, 0)
    assert [(c.label, c.expected) for c in study.cases] == [
        ("pass", "billing"),
        ("fail", "account"),
        ("fail", "technical"),
    ]
    assert lg.workbench(study).chosen == [lg.checks.IsJson()]


def test_an_advisory_file_its_frozen_set_and_history_go_on_with_their_series(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    frame = lg.nightly.run("exports/app.advisory.yaml", date="2026-01-02").to_frame()
    assert list(frame["kind"]) == ["judge", "frozen", "check", "check"]
    assert set(frame["usual"]) == {"learning, night 2 of 7"}


def test_every_released_name_argument_attribute_and_flag_is_still_there(monkeypatch):
    released = [json.loads(path.read_bytes()) for path in Path().glob("api-*.json")]
    Path("empty").mkdir()
    monkeypatch.chdir("empty")
    today = surface()
    lost = [
        (name, fact)
        for release in released
        for name, facts in release.items()
        for fact in facts
        if fact not in today[name]
    ]
    assert released
    assert lost == []
    # A subpackage of that name would replace the function once it was imported.
    assert callable(lg.workbench)
