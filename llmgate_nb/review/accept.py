"""Rewrite a gate's `known_failures` from its present results."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ..cases.case import Case, RowNumber
from ..cases.read import read_cases
from ..checks.base import Check
from ..checks.known_failures import Known, covering, entry_for, read_known
from ..common.errors import DetailedError, LlmgateError, nearest, some
from ..common.files import naming, write_atomically
from ..gate.engine import Engine
from ..gate.file import read_gate
from ..gate.outputs import outputs_to_check
from ..gate.run import run_gate
from .edit_known_failures import with_known_failures


def accept_failures(path: Path, only: Sequence[str]) -> list[str]:
    """Returns a line for each change, and for each failure that stays."""
    if (verdict := run_gate(path)).error:
        raise DetailedError(f"nothing was accepted: {verdict.error}", verdict.details)
    gate = read_gate(path)
    checks = gate.checks
    ids = [check.id for check in checks]
    if unknown := [name for name in only if name not in ids]:
        raise LlmgateError(f"there is no check `{unknown[0]}`; {nearest(unknown[0], ids)}")
    engine, failing = Engine(checks), defaultdict(list)
    applies: dict[str, list[set[Known]]] = defaultdict(list)
    with outputs_to_check(gate.header, gate.folder, None, 1) as outputs:
        today = list(read_cases(outputs.files, gate.header.columns))
    for case, (applied, misses) in engine.results_for(today):
        for evaluator in applied:
            applies[evaluator.check.id].append(covering(case))
        for evaluator in misses:
            failing[evaluator.check.id].append(case)
    lists, lines = {}, []
    for number, check in enumerate(checks):
        if only and check.id not in only:
            continue
        if check.min_pass_rate < 1:
            if only:
                lines.append(f"Check {check.id} has a floor, which is left alone.")
            continue
        cases, old = failing[check.id], read_known(check.known_failures)
        needed = {known for case in cases for known in covering(case)}
        kept = [known for known in old if known in needed]
        fresh = [c for c in cases if c.output is not None and covering(c).isdisjoint(kept)]
        new = sorted(set(map(entry_for, fresh)))
        hollow = not any(map({*kept, *new}.isdisjoint, applies[check.id]))
        if fresh and (why := _refusal(check, fresh, hollow=hollow, asked=bool(only))):
            lines.append(f"Check {check.id}: not accepted, as {why}.")
            new = []
        if new:
            lines.append(f"Check {check.id}: accepted {some(map(str, new), 20)}.")
        if mended := [known for known in old if known not in needed]:
            lines.append(f"Check {check.id}: took off {some(map(str, mended), 20)}.")
        if new or mended:
            lists[number] = kept + new
    if lists:
        with naming(path):
            text = path.read_bytes().decode()
        write_atomically(path, with_known_failures(text, lists, path.name))
    return lines


def _refusal(check: Check, cases: list[Case], *, hollow: bool, asked: bool) -> str | None:
    if hollow:
        return "it fails every case or input, and would then check nothing"
    if any(isinstance(case.id, RowNumber) for case in cases):
        return "the cases have no `id`"
    if check.leak and not asked:
        return "it checks for leaks; name it with --check if you are sure"
    return None
