"""Find the checks that flip, by running them in two fresh processes.

The processes differ in all that must not matter: hash seed, time zone, locale and case order.
"""

import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import replace

from ...cases.case import Case
from ...checks.base import Check
from ...common import progress
from ...common.errors import LlmgateError
from ...common.files import naming
from ...gate.file import FORMAT, Header, gate_text
from ...gate.list_misses import ListedMiss
from .case_file import json_lines

_SETTINGS = (
    {"PYTHONHASHSEED": "1", "TZ": "UTC0", "LC_ALL": "C.UTF-8"},
    {"PYTHONHASHSEED": "2", "TZ": "FAR-13:45", "LC_ALL": "C", "PYTHONUTF8": "0"},
)


def flips(
    checks: Sequence[Check], cases: Sequence[Case], roots: Sequence[Path]
) -> dict[str, list[str]]:
    """By check id, the cases whose result differs between the two runs. Functions are in `roots`."""
    shared = {"PYTHONPATH": os.pathsep.join(map(str, [*roots, *filter(None, sys.path)]))}
    shared["PYTHONIOENCODING"] = ":backslashreplace"  # As in a gate, printing cannot fail a check.
    bare = [replace(check, known_failures=[], baseline=False, examples={}) for check in checks]
    first = _run(bare, cases, _SETTINGS[0] | shared)
    second = _run(bare, cases[::-1], _SETTINGS[1] | shared)
    differing = defaultdict(set)
    for miss in (first ^ second) | {miss for miss in first if miss.flipped}:
        differing[miss.check].add(miss.case)
    return {check: sorted(names) for check, names in differing.items()}


def _run(checks: Sequence[Check], cases: Sequence[Case], env: dict[str, str]) -> set[ListedMiss]:
    progress.report()
    with naming("the folder for temporary files"), TemporaryDirectory() as scratch:
        gate, answer = Path(scratch, "trial.yaml"), Path(scratch, "misses.json")
        Path(scratch, ".git").mkdir()  # Where the search for modules ends.
        gate.write_bytes(gate_text(Header(format=FORMAT, cases="cases.jsonl"), checks).encode())
        Path(scratch, "cases.jsonl").write_bytes(json_lines(cases).encode())
        command = [sys.executable, "-P", "-m", ListedMiss.__module__, str(gate), str(answer)]
        run = subprocess.run(command, env=os.environ | env, capture_output=True)
        # Two runs that both broke off would otherwise seem to agree.
        if not answer.exists():
            problem = run.stderr.decode(errors="replace").strip()
            raise LlmgateError(f"the gate's trial run gave no verdict: {problem}")
        return msgspec.json.decode(answer.read_bytes(), type=set[ListedMiss])
