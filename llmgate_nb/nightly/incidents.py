"""Alerts that need no history: crashes, strict checks, and a drop from the committed recording."""

from collections.abc import Iterator, Sequence

from scipy.stats import binomtest

from ..cases.case import Case
from ..checks.base import Check
from ..common.errors import LlmgateError, count
from ..gate.baseline.counts import input_name
from ..gate.file import Gate
from ..integrations.redact import Redact
from ..recording.recipe import read_recipe
from ..recording.stamp import require_fresh
from ..statistics.outcomes import outcomes
from .alerts import WORDS, Alert, Raised
from .findings import Findings
from .outputs import committed

_CHANCE = 0.0005


def crashes(findings: Findings) -> Iterator[Raised]:
    if crashed := findings.crashed:
        text = f"The app crashed on {count(len(crashed), 'case')}, of {len(findings.cases):,}."
        yield Raised(Alert("app", "crash", text), None, crashed)


def strict_checks(findings: Findings, in_gate: Sequence[Check]) -> Iterator[Raised]:
    """A check with a floor, a baseline or known failures is expected to fail at times. A leak is not."""
    for check in findings.checks:
        allows_some = check.min_pass_rate < 1 or check.baseline or check.known_failures
        if check.leak or (check in in_gate and not allows_some):
            failing = findings.unexcused(check)
            if failing:
                outputs = count(len(failing), "output")
                what = (
                    f"finds a leak in {outputs}"
                    if check.leak
                    else f"allows no failure, and fails {outputs}"
                )
                yield Raised(
                    Alert(check.id, "strict", f"Check {check.id} {what}."), "check", failing
                )


def against_the_recording(
    gate: Gate, findings: Findings, redact: Redact | None
) -> Iterator[Raised]:
    """The same sources gave the committed outputs, so McNemar's test applies."""
    try:
        if require_fresh(read_recipe(gate.folder / str(gate.header.recording))).reason:
            return
    except LlmgateError:
        return
    for name, found in outcomes(gate.checks, committed(gate, redact).originals).items():
        failing: list[Case] = [findings.cases[case] for case in findings.misses[name]]
        then, now = {input_name(o.case) for o in found if o.miss}, set(map(input_name, failing))
        if not (worse := now - then):
            continue
        test = binomtest(len(worse), len(now ^ then), alternative="greater")
        if test.pvalue < _CHANCE / len(gate.checks):
            text = (
                f"Check {name} fails {count(len(now), 'input')}, against {len(then):,} "
                f"in the committed recording. {WORDS['model or data']}"
            )
            cases = [case.id for case in failing if input_name(case) in worse]
            yield Raised(Alert(name, "model or data", text), "check", cases)
