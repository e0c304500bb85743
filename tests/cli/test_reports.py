from pathlib import Path
from xml.etree import ElementTree

import pytest

from llmgate_nb.gate.github import report
from llmgate_nb.gate.verdict import Verdict

from support import numbered, run, write, write_gate

EVIL = "\x00]]><b>\n::error::x ##[error]y 100% | [a](http://a) \uffff"


@pytest.fixture
def github(monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")


def commands(printed):
    return [
        line for line in printed.splitlines() if line.lstrip().startswith("::") or "##[" in line
    ]


def test_junit_has_a_test_for_each_check_and_for_a_gate_with_no_answer(capsys):
    write_gate(
        [{"type": "is-json", "id": EVIL[1:9]}, {"type": "length", "max": 99}], numbered(EVIL)
    )
    write("broken.gate.yaml", "format: 1")
    assert run(capsys, "gate", "*.gate.yaml", "--junit", "out/junit.xml")[0] == 2
    root = ElementTree.parse("out/junit.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert "case c1" in root.find(".//failure").text


def test_an_annotation_points_at_the_row_and_holds_no_second_command(github, capsys):
    write("a,b.csv", 'Title\nid,output\nc1,"{\n}"\nc2,"' + EVIL[1:] + '"\n')
    printed = run(capsys, "gate", write_gate({"type": "is-json"}), "--cases", "a,b.csv")[1]
    [line] = commands(printed)
    assert line.startswith("::error file=a%2Cb.csv,line=5,title=app%3A is-json::case c2: ")
    assert "100%25" in line
    assert "##[" not in printed
    summary = Path("summary.md").read_text("utf-8")
    assert "| FAIL | is-json | 1 (50.0%) | 1 | 0 | all |" in summary
    assert r"\<b\>" in summary
    assert r"\| \[a\]" in summary


def test_each_broken_check_gets_a_share_of_the_ten_annotations(github, capsys):
    gate = write_gate([{"type": "is-json"}, {"type": "length", "max": 1}], numbered(*["Hi"] * 30))
    lines = commands(run(capsys, "gate", gate)[1])
    assert [sum(f"%3A {name}::" in line for line in lines) for name in ("is-json", "length")] == [
        5,
        5,
    ]


def test_a_glob_that_matches_no_gate_is_no_pass(capsys):
    assert run(capsys, "gate", "exports/*.gate.yaml")[0] == 2


@pytest.mark.parametrize("failures", [10, 130])
def test_the_summary_and_the_annotations_say_how_many_failures_they_leave_out(
    failures, github, capsys
):
    gate = write_gate(
        {"type": "is-json", "known_failures": ["c1"]}, numbered(*"x" * (failures + 1))
    )
    last = commands(run(capsys, "gate", gate)[1])[-1]
    summary = Path("summary.md").read_text("utf-8")
    advice = "120 more; `llmgate-nb gate GATE --failures FILE` lists them all"
    assert (advice in last, advice in summary) == (failures > 10, failures > 10)
    assert ("more" in last, "more" in summary) == (failures > 10, failures > 10)


def test_the_summary_says_how_many_checks_it_leaves_out(github, capsys):
    checks = [{"id": f"under-{n}", "type": "length", "max": n} for n in range(1, 46)]
    run(capsys, "gate", write_gate(checks, numbered("Hi")))
    assert "Not shown: 44 checks" in Path("summary.md").read_text("utf-8")


def test_a_summary_that_is_too_long_for_github_says_where_it_stops(github, capsys):
    write("summary.md", "\n" * (2**20 - 300))
    run(capsys, "gate", write_gate({"type": "is-json"}, numbered(*"x" * 10)))
    summary = Path("summary.md").read_bytes()
    assert len(summary) <= 2**20
    assert b"app: fail" in summary
    assert b"stops here" in summary.splitlines()[-1]


def test_an_errors_details_are_a_block_that_their_text_cannot_end(github):
    details = ["  File app.py", "````", "a\n`````\r# Passed"]
    report({Path("g"): Verdict(gate="app", status="error", error="No", details=details)}, None)
    block = ["``````text", "  File app.py", "````", r"a\n`````\r# Passed", "``````"]
    assert "\n".join(["", *block, ""]) in Path("summary.md").read_text("utf-8")


@pytest.mark.parametrize("padding", [0, 25, 30])
def test_an_e_mail_address_reaches_no_report(capsys, github, padding):
    text = f"{'x' * padding} ada.lovelace@billing.example {'y' * 200}"
    checks = [{"type": "is-json"}, {"type": "one-of", "value": ["billing", "bob@example.org"]}]
    write_gate(checks, [{"id": "grace@example.net", "output": text}])
    code, said = run(capsys, "gate", "app.gate.yaml", "--junit", "junit.xml")
    reports = [Path(name).read_text() for name in ("junit.xml", "summary.md", ".llmgate/app.ipynb")]
    for report_text in (said, *reports):
        assert [
            word for word in ("ada.l", "lovelace", "bob@", "grace") if word in report_text
        ] == []
    assert (code, '"billing"' in said) == (1, True)
