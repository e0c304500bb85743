"""An export accepts no regression: not against the baseline beside the gate, and none by the code."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from ...cases.case import Case, to_row
from ...cases.columns import Columns
from ...checks.base import Check
from ...common.errors import LlmgateError, count, some
from ...gate.baseline.changes import baseline_changes
from ...gate.baseline.compare import drops, p_words, shared_inputs
from ...gate.baseline.counts import CheckRecord, require_steady_scope
from ...gate.baseline.exact import p_value
from ...gate.baseline.file import accept_command, read_baseline
from ...gate.false_alarms import risk_each
from ...gate.regressions import EarlierCase, allows_for_chance, regressions
from ...recording.recipe import read_recipe
from ...recording.replay.calls_file import read_calls


def replaced_counts(
    gate: Path, checks: Sequence[Check], counts: Mapping[str, CheckRecord], cases: Sequence[Case]
) -> list[str]:
    """Says what changes. Running an export cell again must not accept a regression, so that raises."""
    if not counts:
        return []
    stored = read_baseline(gate)
    lines: list[str] = []
    for check in (check for check in checks if check.baseline):
        require_steady_scope(check, cases)
        old, new = stored.checks.get(check.id), counts[check.id]
        if old is None:
            continue
        pairs = shared_inputs(old, new)
        if old.hash == new.hash and (p := p_value(pairs.values())) <= risk_each(1):
            raise LlmgateError(
                f"no gate was written: under `{check.id}`, {count(len(drops(pairs)), 'input')} got "
                f"worse than in {stored.name} ({p_words(p)}). Fix the app, or if that is intended, "
                f"first run: {stored.accept} --check {shlex.quote(check.id)}"
            )
        lines += (f"Check {check.id}: {change.words}." for change in baseline_changes(old, new))
    return lines


def unaccepted_regressions(
    gate: Path, recording: str | None, checks: Sequence[Check], cases: Sequence[Case]
) -> list[str]:
    """A warning for each floor or baseline that will be red, since earlier code did better."""
    recipe = read_recipe(Path(os.path.normpath(gate.parent / recording))) if recording else None
    if not (recipe and recipe.calls.exists() and any(map(allows_for_chance, checks))):
        return []
    stored, columns = read_calls(recipe.calls), Columns({}, labels=False)
    earlier = [
        EarlierCase(
            replace(columns.case(to_row(case) | each.answer, ""), traffic=case.traffic),
            each.accepted,
        )
        for case in cases
        if case.id in stored
        for each in stored[case.id].earlier
    ]
    return [
        f"Warning: the gate is red, as earlier code passed `{check}` on the same replies for "
        f"{some(failure.case for failure in failures)}. If that is intended, run: "
        f"{accept_command(gate)} --check {shlex.quote(check)}"
        for check, failures in regressions(checks, cases, earlier).items()
    ]
