"""Rewrite a gate's `known_failures` from its present results."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ...cases.case import Case, RowNumber, known_name
from ...cases.read import read_cases
from ...checks.base import Check
from ...common.errors import LlmgateError, nearest, some
from ...common.files import naming, write_atomically
from ..engine import Engine
from ..file import read_gate
from ..run import case_files, run_gate
from .splice import with_known_failures


def accept(path: Path, only: Sequence[str]) -> list[str]:
    """Returns a line for each change, and for each failure that stays."""
    if error := run_gate(path).error:
        raise LlmgateError(f"nothing was accepted: {error}")
    _, folder, header, checks = read_gate(path)
    ids = [check.id for check in checks]
    if unknown := [name for name in only if name not in ids]:
        raise LlmgateError(f"there is no check `{unknown[0]}`; {nearest(unknown[0], ids)}")
    engine, failing = Engine(checks), defaultdict(list)
    passing: set[str] = set()
    for case in read_cases(case_files(header, folder, None), header.columns):
        applied, misses = engine.results(case)
        passing.update(e.check.id for e in applied if e not in misses)
        for evaluator in misses if case.output is not None else ():
            failing[evaluator.check.id].append(case)
    lists, lines = {}, []
    for number, check in enumerate(checks):
        if check.min_pass_rate < 1 or (only and check.id not in only):
            continue
        cases, old = failing[check.id], check.known_failures
        names = {name for case in cases for name in (case.id, case.group)}
        kept = [name for name in old if name in names]
        fresh = [case for case in cases if case.id not in kept and case.group not in kept]
        if fresh and (why := _refusal(check, fresh, check.id in passing, asked=bool(only))):
            lines.append(f"Check {check.id}: not accepted, as {why}.")
            fresh = []
        new = sorted(set(map(known_name, fresh)))
        lines += [f"Check {check.id}: accepted {some(new, 20)}."] * bool(new)
        mended = [name for name in old if name not in names]
        lines += [f"Check {check.id}: took off {some(mended, 20)}."] * bool(mended)
        if new or mended:
            lists[number] = kept + new
    if lists:
        with naming(path):
            text = path.read_bytes().decode()
        write_atomically(path, with_known_failures(text, lists, path.name))
    return lines


def _refusal(check: Check, cases: list[Case], some_pass: bool, *, asked: bool) -> str | None:
    if not some_pass:
        return "it fails every case, and would then check nothing"
    if any(isinstance(case.id, RowNumber) for case in cases):
        return "the cases have no `id`"
    return (
        "it checks for leaks; name it with --check if you are sure"
        if check.leak and not asked
        else None
    )
