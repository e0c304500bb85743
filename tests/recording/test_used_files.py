"""Without replay, the stamp has every file of the project that a `function` app read."""

import importlib
import json
import os
import py_compile
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import llmgate_nb as lg
from llmgate_nb.common.jsontext import fingerprint
from llmgate_nb.recording.recipe import read_recipe
from llmgate_nb.recording.stamp import origins

from support import commit, git, read_lines, run, write, write_cases, write_gate

RECIPE = "app.record.yaml"
COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"


def project(body="return helper.WORD", more=""):
    write_cases([{"id": "a", "input": "one"}, {"id": "b", "input": "two"}], "inputs.jsonl")
    keys = "format: 1\ninputs: inputs.jsonl\ncases: cases.jsonl\nfunction: app:answer\nretries: 0\n"
    write(RECIPE, keys + more)
    write("helper.py", "WORD = 'Hi'\n")
    write("app.py", f"import helper, os, sqlite3\ndef answer(case):\n    {body}\n")
    return write_gate({"type": "length", "max": 9}, head=f"recording: {RECIPE}\n")


def record(capsys, *flags):
    code, said = run(capsys, "record", RECIPE, "--concurrency=1", *flags)
    assert code == 0, said
    return said


def stamp():
    return json.loads(Path("app.stamp.json").read_bytes())


@pytest.mark.parametrize("state", ["no git", "not added", "committed"])
def test_a_bug_in_a_helper_makes_the_recording_stale(state, capsys):
    gate = project()
    if state != "no git":
        git("init")
    if state == "committed":
        commit()
    assert ("helper.py, which git does not track" in record(capsys)) == (state == "not added")
    assert lg.run_gate(gate)
    before = fingerprint(origins(read_recipe(Path(RECIPE))))
    write("helper.py", "WORD = 'Bug'\n")
    assert "helper.py was changed" in lg.run_gate(gate).error
    assert fingerprint(origins(read_recipe(Path(RECIPE)))) != before
    Path("helper.py").unlink()
    assert "helper.py was removed" in lg.run_gate(gate).error


def test_what_the_app_reads_is_stamped_but_not_what_it_writes_or_git_ignores(capsys):
    read = ["data/p.txt", "link.txt", "ignored.txt", ".env", ".settings", "cases.jsonl"]
    read += ["env/site-packages/lib.py", "cache.txt"]
    project(
        f"""import late
    [open(name).close() for name in {read}]
    open("log.txt", "a").close(), open("cache.txt", "w").close()
    sqlite3.connect("index.db").close()
    return 'Hi'"""
    )
    for name in {*read, "late.py", "log.txt", "target.txt", "unread.txt"} - {"link.txt"}:
        write(name, "")
    Path("link.txt").symlink_to("target.txt")
    with closing(sqlite3.connect("index.db")) as database:
        database.execute("create table passages (text)")
    py_compile.compile("late.py")
    write(".gitignore", "ignored.txt\n")
    git("init")
    git("add", ".settings", "log.txt", "cache.txt")
    record(capsys)
    assert " ".join(stamp()["sources"]) == (
        ".settings app.py data/p.txt helper.py index.db late.py link.txt target.txt"
    )


def test_a_helper_that_was_imported_and_compiled_before_is_read_anew(capsys):
    project()
    sys.path.insert(0, str(Path.cwd()))
    py_compile.compile("helper.py")
    importlib.import_module("helper")
    was = Path("helper.py").stat()
    write("helper.py", "WORD = 'Ho'\n")
    os.utime("helper.py", ns=(was.st_atime_ns, was.st_mtime_ns))
    record(capsys)
    assert (read_lines("cases.jsonl")[0]["output"], stamp()["used"]) == (
        "Ho",
        ["app.py", "helper.py"],
    )


def test_a_file_that_the_app_no_longer_reads_is_dropped(capsys):
    project()
    record(capsys)
    write("app.py", "def answer(case): return 'Hi'")
    record(capsys)
    assert list(stamp()["sources"]) == ["app.py"]


def test_a_file_that_someone_edits_during_the_run_leaves_no_stamp(capsys):
    project("os.system('echo 1 >> helper.py'); return 'Hi'")
    assert "changed during the run" in run(capsys, "record", RECIPE)[1]
    assert not Path("app.stamp.json").exists()


@pytest.mark.parametrize("text", ["Old", "New"])
def test_a_resumed_run_knows_the_files_that_the_first_one_read(text, capsys, monkeypatch):
    project("return open('a.txt').read() if case.id == 'a' else os.environ['FIXED']")
    write("a.txt", "Old")
    record(capsys)
    write("a.txt", text)
    monkeypatch.setenv("FIXED", "Yes")
    assert ("1 of them in an earlier run" in record(capsys)) == (text == "Old")
    assert read_lines("cases.jsonl")[0]["output"] == text
    assert "a.txt" in stamp()["sources"]


def test_missing_keeps_the_files_that_only_the_kept_rows_read(capsys):
    project("return open(case.id + '.txt').read()")
    for name in "abc":
        write(f"{name}.txt", "Hi")
    record(capsys)
    write_cases([*read_lines("inputs.jsonl"), {"id": "c", "input": "3"}], "inputs.jsonl")
    record(capsys, "--missing")
    assert stamp()["used"] == ["a.txt", "app.py", "b.txt", "c.txt", "helper.py"]


def test_a_stamp_by_hand_keeps_a_helper_and_diff_names_it(capsys):
    gate = project()
    git("init")
    record(capsys)
    base = commit()
    write("helper.py", "WORD = 'Hi'  # A comment.\n")
    assert run(capsys, "stamp", RECIPE, "--reason=A comment")[0] == 0
    assert lg.run_gate(gate)
    assert "helper.py changed without a new" in run(capsys, "diff", gate, "--base", base)[1]
    write("helper.py", "WORD = 'Bug'\n")
    assert "helper.py was changed" in lg.run_gate(gate).error


def test_a_stamp_by_hand_follows_code_to_a_new_module(capsys):
    gate = project()
    record(capsys)
    write("helper.py", "import json\nfrom text.words import WORD\n")
    write("text/__init__.py", "")
    write("text/words.py", "from . import english\nWORD = english.WORD\n")
    write("text/english.py", "WORD = 'Hi'\n")
    write("text/unused.py", "")
    run(capsys, "stamp", RECIPE, "--reason=Moved")
    assert stamp()["used"][2:] == ["text/__init__.py", "text/english.py", "text/words.py"]
    write("text/english.py", "WORD = 'Bug'\n")
    assert "text/english.py was changed" in lg.run_gate(gate).error


def test_a_stamp_by_hand_over_a_conflict_keeps_the_files_of_both_sides(capsys):
    project()
    record(capsys)
    ours = Path("app.stamp.json").read_text()
    theirs = ours.replace("helper.py", write("other.py", ""))
    write("app.stamp.json", f"<<<<<<< HEAD\n{ours}=======\n{theirs}>>>>>>> main\n")
    assert run(capsys, "stamp", RECIPE, "--reason=Merged")[0] == 0
    assert stamp()["used"] == ["app.py", "helper.py", "other.py"]
    write("app.stamp.json", ours[:-9])
    assert "not a stamp" in run(capsys, "stamp", RECIPE, "--reason=Damaged")[1]


@pytest.mark.parametrize(("here", "there"), [(DECOMPOSED, COMPOSED), (COMPOSED, DECOMPOSED)])
def test_the_spelling_of_an_accent_makes_nothing_stale(here, there, capsys):
    gate = project(f"return open({here + '/opened.txt'!a}).read()", "sources: ['*/named.txt']\n")
    write(f"{here}/opened.txt", "Hi")
    write(f"{here}/named.txt", "Hi")
    record(capsys)
    shutil.move(here, there)
    assert lg.run_gate(gate)
    write(f"{there}/opened.txt", "Ho")
    assert f"{COMPOSED}/opened.txt was changed" in lg.run_gate(gate).error


def test_a_stamp_that_an_earlier_release_wrote_on_macos_is_fresh_on_linux(capsys):
    gate = project(more="sources: [prompts]\n")
    write(f"prompts/{COMPOSED}.txt", "Hi")
    record(capsys)
    new = stamp()
    sources = {n.replace(COMPOSED, DECOMPOSED): h for n, h in new["sources"].items()}
    del sources["helper.py"]
    old = {key: new[key] for key in ("recipe", "inputs")} | {"sources": sources}
    old["cases"] = new["cases"]
    whole = fingerprint(list(old.values()))
    write("app.stamp.json", json.dumps({"format": 1, **old, "whole": whole}))
    assert lg.run_gate(gate)
