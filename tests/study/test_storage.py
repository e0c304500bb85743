import json
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

import llmgate_nb as lg

from support import commit, git, numbered, write

CASES = numbered("a", "b", "c")


def judge(name, score, **options):
    return lg.judges.function(
        lambda case: (score, f"Worth {score}"), id=name, version=name, **options
    )


def scores(name):
    rows = lg.Study("study", CASES).judgements(judge=name)
    return [(row["id"], row["repeat"], row["score"], row.get("duplicate", False)) for row in rows]


def files():
    return sorted(Path("study/judgements").iterdir())


def test_a_study_judged_on_two_branches_merges_and_keeps_every_judgement():
    git("init", "--initial-branch=main")
    lg.Study("study", CASES[:1]).judge(judge("shared", 1))
    commit()
    git("switch", "--create", "other")
    lg.Study("study", CASES).judge(judge("shared", 0.25), judge("theirs", 1))
    commit()
    git("switch", "main")
    lg.Study("study", CASES[:2]).judge(judge("shared", 0.75), judge("ours", 0), repeats=2)
    commit()
    git("merge", "--no-edit", "other")

    assert (len(scores("theirs")), len(scores("ours"))) == (3, 4)
    shared = scores("shared")
    assert sorted(row[:3] for row in shared) == [
        ("c1", 0, 1),
        ("c1", 1, 0.75),
        ("c2", 0, 0.25),
        ("c2", 0, 0.75),
        ("c2", 1, 0.75),
        ("c3", 0, 0.25),
    ]
    # Both branches paid for this one. Both answers are listed, and one counts.
    assert [row[:2] for row in shared if row[3]] == [("c2", 0)]
    study = lg.Study("study", CASES)
    assert study.stability()["shared"].repeats == 2
    assert study.judge(judge("shared", 0))["shared"].new == 0


@pytest.mark.parametrize(("theirs", "kept"), [(0.1, [0.1, 0.9]), (None, [0.9])])
def test_an_import_replaces_only_what_it_has_seen(theirs, kept):
    def imported(score):
        row = {"id": "c1", "judge": "k", "repeat": 0, "score": score}
        lg.Study("study", CASES).add_judgements([row])
        commit()

    git("init", "--initial-branch=main")
    imported(0.5)
    git("switch", "--create", "other")
    imported(0.3)
    imported(theirs)
    git("switch", "main")
    imported(0.9)
    git("merge", "--no-edit", "other")
    assert sorted(row[2] for row in scores("k")) == kept


def test_a_run_goes_on_in_a_new_file_when_git_takes_its_own_away():
    def slow(case):
        time.sleep(0.01)  # Long enough for each answer to be saved at once.
        if case.output == "b":
            shutil.move("study/judgements", "elsewhere")
        return 1

    lg.Study("study", CASES).judge(lg.judges.function(slow, id="j", version="1"))
    assert [row[0] for row in scores("j")] == ["c2", "c3"]
    shutil.copytree("elsewhere", "study/judgements", dirs_exist_ok=True)
    assert [row[0] for row in scores("j")] == ["c1", "c2", "c3"]


def test_a_functions_judgement_of_a_message_keeps_its_key():
    """A function gets the output as it is, so a change in how we write conversations is nothing to it."""
    message = {"role": "assistant", "content": "Hello"}
    lg.Study("study", numbered(message)).judge(judge("j", 1))
    stored = json.loads(files()[-1].read_bytes().splitlines()[1])
    assert stored["content"] == "2a71e0e07e9ed5ef67dd0b1e"  # As format 1 stored it.


def test_running_the_same_cells_again_changes_no_file():
    def cells():
        study = lg.Study("study", CASES)
        study.judge(judge("j", 1, threshold=1))
        study.add_judgements([{"id": "c1", "judge": "k", "repeat": 0, "score": 1}])
        return {path: path.read_bytes() for path in files()}

    assert cells() == cells()


def test_a_run_that_was_killed_in_the_middle_of_a_line_loses_only_that_line():
    lg.Study("study", CASES).judge(judge("j", 1))
    files()[-1].write_bytes(files()[-1].read_bytes()[:-9])
    run = lg.Study("study", CASES).judge(judge("j", 1))["j"]
    assert (run.stored, run.new) == (2, 1)


def test_files_that_git_or_an_editor_saved_for_windows_read_the_same():
    lg.Study("study", CASES).judge(judge("j", 1))
    before = scores("j")
    for path in files():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert scores("j") == before != []


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (b'"format":3', b'"format":4', "format 4 is newer.*upgrade"),
        (b'"repeat":0', b'"repeat":', r"jsonl:2: not a judgement"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(old, new, said):
    lg.Study("study", CASES).judge(judge("j", 1))
    files()[-1].write_bytes(files()[-1].read_bytes().replace(old, new))
    with pytest.raises(lg.LlmgateError, match=said):
        scores("j")


def test_a_newer_or_damaged_database_is_refused():
    write("study/judgements.sqlite", "")
    with closing(sqlite3.connect("study/judgements.sqlite")) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(lg.LlmgateError, match="upgrade"):
        lg.Study("study", CASES)
    write("study/judgements.sqlite", "not a database, " * 20)
    with pytest.raises(lg.LlmgateError, match="not a database"):
        lg.Study("study", CASES)
