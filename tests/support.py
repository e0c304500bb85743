"""Helpers that write gates and cases into the test's own folder."""

import json
import subprocess
import textwrap
from pathlib import Path

import llmgate_nb as lg
from llmgate_nb.cli.main import main

ROOT = Path(__file__).parents[1]


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def write_cases(rows, name="cases.jsonl"):
    return write(name, "".join(json.dumps(row) + "\n" for row in rows))


def numbered(*outputs):
    return [{"id": f"c{n}", "output": output} for n, output in enumerate(outputs, 1)]


def write_gate(checks, rows=None, *, head="", name="app.gate.yaml"):
    """`checks` is YAML text, or a dict for one check, or a list of dicts."""
    if rows is not None:
        write_cases(rows)
    if not isinstance(checks, str):
        listed = checks if isinstance(checks, list) else [checks]
        checks = "".join(f"- {json.dumps(check, ensure_ascii=False)}\n" for check in listed)
    return write(
        name, f"format: 1\ncases: cases.jsonl\n{head}checks:\n{textwrap.dedent(checks).strip()}\n"
    )


def gate(checks, rows, **options):
    return lg.run_gate(write_gate(checks, rows, **options))


def answer(check, output, **columns):
    """ "yes", "no", "unreadable" or "error": what a check says, told from it and its negation."""
    rows = [{"output": output, **columns}]
    statuses = tuple(gate(check | {"negate": negate}, rows).status for negate in (False, True))
    meanings = {
        ("pass", "fail"): "yes",
        ("fail", "pass"): "no",
        ("fail", "fail"): "unreadable",
        ("error", "error"): "error",
    }
    return meanings.get(statuses, statuses)


def read_lines(name):
    return [json.loads(line) for line in Path(name).read_bytes().splitlines()]


def run(capsys, *arguments):
    """The exit code of `llmgate-nb ARGUMENTS`, and all that it printed."""
    capsys.readouterr()
    return main(list(map(str, arguments))), "".join(capsys.readouterr())


def git(*arguments, check=True):
    who = [
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "commit.gpgsign=false",
    ]
    return subprocess.run(["git", *who, *arguments], check=check, capture_output=True, text=True)


def commit():
    git("add", "--all")
    git("commit", "--message", "Change")
    return git("rev-parse", "HEAD").stdout.strip()
