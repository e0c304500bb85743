"""What an export may do to the baseline that is already beside the gate."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ...cases.case import Case
from ...checks.base import Check
from ...common.errors import LlmgateError, count
from ...gate.baseline.changes import baseline_changes
from ...gate.baseline.compare import drops, p_words, shared_inputs
from ...gate.baseline.counts import CheckRecord, require_steady_scope
from ...gate.baseline.exact import p_value
from ...gate.baseline.file import read_baseline
from ...gate.false_alarms import risk_each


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
                f"first run: {stored.accept}"
            )
        lines += (f"Check {check.id}: {change.words}." for change in baseline_changes(old, new))
    return lines
