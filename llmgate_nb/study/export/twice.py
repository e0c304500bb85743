"""Run checks in two fresh processes that differ in all that must not matter."""

import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from ...cases.case import Case
from ...checks.base import Check
from ...checks.python import FLIPPED
from ...common import progress
from ...common.errors import LlmgateError
from ...common.files import naming
from ...common.jsontext import parse
from ...gate.file import FORMAT, Header, gate_text
from .recording import json_lines

_SETTINGS = (
    {"PYTHONHASHSEED": "1", "TZ": "UTC0", "LC_ALL": "C.UTF-8"},
    {"PYTHONHASHSEED": "2", "TZ": "FAR-13:45", "LC_ALL": "C", "PYTHONUTF8": "0"},
)


def flips(
    checks: Sequence[Check], cases: Sequence[Case], roots: Sequence[Path]
) -> dict[str, list[str]]:
    """By check id, the cases whose result differs between the two runs. Functions are in `roots`."""
    path = {"PYTHONPATH": os.pathsep.join(map(str, [*roots, *filter(None, sys.path)]))}
    bare = [replace(check, known_failures=[], examples={}) for check in checks]
    first, second = (
        _run(bare, order, s | path)
        for order, s in zip((cases, cases[::-1]), _SETTINGS, strict=True)
    )
    differing = defaultdict(set)
    for check, case, _ in (first ^ second) | {row for row in first if row[2] == "flip"}:
        differing[check].add(case)
    return {check: sorted(names) for check, names in differing.items()}


def _run(
    checks: Sequence[Check], cases: Sequence[Case], settings: dict[str, str]
) -> set[tuple[str, str, str]]:
    progress.report()
    with naming("the folder for temporary files"), TemporaryDirectory() as scratch:
        gate, verdict, failures = (
            Path(scratch, name) for name in ("trial.yaml", "verdict", "failures")
        )
        Path(scratch, ".git").mkdir()  # Where the search for modules ends.
        gate.write_bytes(gate_text(Header(format=FORMAT, cases="cases.jsonl"), checks).encode())
        Path(scratch, "cases.jsonl").write_bytes(json_lines(cases).encode())
        command = [
            "-P",
            "-m",
            "llmgate_nb",
            "gate",
            str(gate),
            "--no-notebook",
            f"--json={verdict}",
            f"--failures={failures}",
        ]
        run = subprocess.run(
            [sys.executable, *command],
            env=os.environ | settings,
            capture_output=True,
        )
        # Two runs that both broke off would otherwise seem to agree.
        if not (
            verdict.exists()
            and verdict.stat().st_size
            and parse(verdict.read_bytes().decode())["digest"]
        ):
            raise LlmgateError(
                f"the gate's trial run gave no verdict: {run.stderr.decode(errors='replace').strip()}"
            )
        rows = (parse(line.decode()) for line in failures.read_bytes().splitlines())
        return {(row["check"], row["case"], _kind(row["reason"])) for row in rows}


def _kind(reason: str) -> str:
    return (
        "flip"
        if reason == f"error: {FLIPPED}"
        else "error"
        if reason.startswith("error: ")
        else "fail"
    )
