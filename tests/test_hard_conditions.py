"""Limits, a full disk and kill -9, each in a process of its own."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import llmgate_nb as lg

from support import numbered, run, write, write_cases, write_gate

resource = pytest.importorskip("resource")


def python(program, **limits):
    caps = "".join(
        f"resource.setrlimit(resource.RLIMIT_{k}, ({v}, {v}))\n" for k, v in limits.items()
    )
    head = "import os, resource, sys, llmgate_nb as lg\nfrom llmgate_nb.cli.main import main\n"
    return subprocess.run(
        [sys.executable, "-B", "-c", head + caps + program], capture_output=True, text=True
    )


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("name", "start", "size", "said"),
    [
        ("cases.jsonl", '{"output": "', 2**31, "more than 20,000,000 characters"),
        ("cases.csv", "output\n", 2**31, "more than 20,000,000 characters"),
        ("cases.json", '[{"output": "', 2**31, "more than 20,000,000 characters"),
        ("cases.jsonl", json.dumps({"output": "[" * 10**5 + "]" * 10**5}), None, "200 levels"),
        ("cases.jsonl", json.dumps({"output": "a" * 80 + "!"}), None, "1,000,000 steps"),
        ("app.gate.yaml", "format: 1", 2**31, "more than 10,000,000 bytes"),
        ("app.gate.yaml", "[" * 300 + "]" * 300, None, "200 levels"),
        ("app.gate.yaml", BOMB, None, "aliases expand"),
    ],
    ids=lambda value: str(value)[:14],
)
def test_past_a_limit_comes_a_clear_refusal_within_little_memory(name, start, size, said):
    write_gate([{"type": "is-json"}, {"type": "regex", "value": r"^(a|aa)+\1$"}], numbered("{}"))
    with Path(write(name, start)).open("ab") as file:
        file.truncate(size)
    cases = name if name.startswith("cases") else "cases.jsonl"
    done = python(
        f"sys.exit(main(['gate', 'app.gate.yaml', '--no-notebook', '--cases', {cases!r}]))",
        DATA=2**28,
    )
    Path(name).unlink()
    assert done.returncode == 2
    assert said in done.stdout + done.stderr


WRITERS = {
    "export": "study.export('app.gate.yaml', [lg.checks.Length(max=9)])",
    "record": "sys.exit(main(['record', 'r.yaml']))",
    "accept": "sys.exit(main(['accept', 'app.gate.yaml']))",
    "label": "study.label('c2', 'fail', note='x' * 999)",
}
FAULTS = {
    "full": "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))",
    "killed": "os.fsync = lambda file: os.kill(os.getpid(), 9)",
    # Root may write anywhere, so the refusal is raised where the system would raise it.
    "read-only": """def refuse(event, args):
    writes = event == 'open' and args[2] & (os.O_WRONLY | os.O_RDWR)
    if writes and os.path.abspath(str(args[0])).startswith(os.getcwd()):
        raise PermissionError(13, 'Read-only file system')
sys.addaudithook(refuse)""",
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("writer", WRITERS)
def test_a_failed_write_leaves_the_old_files_whole(writer, fault, capsys):
    write_cases(
        [{"id": f"c{n}", "input": "{}" if n % 2 else "No"} for n in range(1, 40)], "in.jsonl"
    )
    write("app.py", "def f(case): return case.input")
    run(
        capsys,
        "record",
        write("r.yaml", "{format: 1, inputs: in.jsonl, cases: cases.jsonl, function: 'app:f'}"),
    )
    write_gate({"type": "is-json"})
    lg.Study("study", "cases.jsonl").label("c1", "pass")
    files = [path for path in Path().rglob("*.*") if path.is_file() and path.suffix != ".pyc"]
    before = {path: path.read_bytes() for path in files}
    set_up = "study = lg.Study('study', 'cases.jsonl')\n" * ("study" in WRITERS[writer])
    done = python(f"{set_up}{FAULTS[fault]}\n{WRITERS[writer]}")
    assert done.returncode != 0
    assert fault == "killed" or "LlmgateError" in done.stderr or done.stderr.startswith("ERROR: ")
    assert "unexpected" not in done.stderr
    for path, old in before.items():
        assert path.read_bytes() == old or (path.name == "labels.jsonl" and fault == "killed")
    assert lg.Study("study", "cases.jsonl").labels()[0]["label"] == "pass"
