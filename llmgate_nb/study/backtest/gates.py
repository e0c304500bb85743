"""The gate that export would write on one variant, run on another. Each check runs once on a case."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ...cases.case import SAMPLE_OF, Case, sample_of
from ...cases.variants import as_recorded, recorded_id
from ...checks.base import Check
from ...common.errors import LlmgateError
from ...gate.baseline.counts import CheckRecord
from ...gate.baseline.file import Baseline
from ...gate.baseline.tally import BaselineTally, tally_for
from ...gate.false_alarms import risk_each
from ...gate.tally import Tally
from ...statistics.outcomes import Outcome, outcomes, refuse_errors
from ...statistics.variants import Variants
from ..export.on_failures import OnFailures, TooFewPass, decide_on_failures

Results = Mapping[str, list[Outcome]]  # By check id.
Inputs = tuple[str, ...]


class _Gate(NamedTuple):
    checks: list[Check]
    baseline: Baseline
    green: set[str]  # The checks that hold on the variant that they were exported on.


class SwapGates:
    """`refusals` says, by variant, why export would have refused a check there."""

    def __init__(
        self,
        variants: Variants,
        checks: Sequence[Check],
        on_failures: OnFailures | Mapping[str, OnFailures],
        known: Results,
    ) -> None:
        """`known` has the results of the checks that need not be run again."""
        # A swap keeps only the inputs that both sides have, which may be fewer than `min_cases`.
        self._checks = [replace(check, min_cases=1) for check in checks]
        self._variants, self._on_failures = variants, on_failures
        self._gates: dict[tuple[str, Inputs], _Gate] = {}
        self.refusals: dict[str, str] = {}
        recorded = {
            case.id: _as_recording(case, name, number)
            for inputs in variants.cases.values()
            for name, cases in inputs.items()
            for number, case in enumerate(cases, 1)
        }
        self._outcomes: dict[str, dict[str, Outcome]] = {}
        results = outcomes([c for c in checks if c.id not in known], variants.all_cases())
        results |= {name: [o for o in known[name] if o.case.id in recorded] for name in known}
        for check, applied in results.items():
            refuse_errors(check, applied)
            if not applied:
                raise LlmgateError(f"the `when` of check `{check}` matches no case")
            self._outcomes[check] = {c.id: Outcome(recorded[c.id], miss) for c, miss in applied}

    def blocks(self, old: str, new: str, inputs: Inputs) -> dict[str, bool]:
        """For each check that would be green on the old variant, whether it stops the new one."""
        if (old, inputs) not in self._gates:
            self._gates[old, inputs] = self._export(old, self._results(old, inputs))
        gate = self._gates[old, inputs]
        green = _green(_count(gate.checks, self._results(new, inputs)), gate.baseline)
        return {check.id: check.id not in green for check in gate.checks if check.id in gate.green}

    def _results(self, variant: str, inputs: Inputs) -> Results:
        ids = [case.id for name in inputs for case in self._variants.cases[variant][name]]
        return {
            check: [by_case[name] for name in ids if name in by_case]
            for check, by_case in self._outcomes.items()
        }

    def _export(self, variant: str, results: Results) -> _Gate:
        checks = [check for check in self._checks if results[check.id]]
        today = _count(checks, results)
        red = {check.id for check in checks} - _green(today, _as_baseline(today))
        final: list[Check] = []
        while checks and not final:
            try:
                final = [
                    d.check for d in decide_on_failures(checks, results, red, self._on_failures)
                ]
            except TooFewPass as error:  # A user would export the other checks.
                self.refusals.setdefault(variant, str(error))
                checks = [check for check in checks if check.id != error.check]
            except LlmgateError as error:
                self.refusals.setdefault(variant, str(error))
                break
        tallies = _count(final, results)
        baseline = _as_baseline(tallies)
        return _Gate(final, baseline, _green(tallies, baseline))


def _as_recording(case: Case, input_name: str, number: int) -> Case:
    """Known failures and baselines go by ids, which two recordings of one app have in common."""
    if recorded_id(case) != case.id:
        return as_recorded(case)
    extra = case.extra | {SAMPLE_OF: sample_of(case) or input_name}
    return replace(case, id=f"{input_name}#{number}", group=input_name, extra=extra)


def _count(checks: Sequence[Check], results: Results) -> list[Tally]:
    tallies = [tally_for(check) for check in checks]
    for tally in tallies:
        for case, miss in results[tally.check.id]:
            tally.add(case, miss)
    return tallies


def _as_baseline(tallies: Sequence[Tally]) -> Baseline:
    counts: dict[str, CheckRecord] = {
        tally.check.id: tally.inputs.record()
        for tally in tallies
        if isinstance(tally, BaselineTally)
    }
    return Baseline(counts)


def _green(tallies: Sequence[Tally], baseline: Baseline) -> set[str]:
    risk = risk_each(sum(tally.risk_shares for tally in tallies))
    for tally in tallies:
        if isinstance(tally, BaselineTally):
            tally.compare(baseline, risk)
    return {tally.check.id for tally in tallies if tally.result().status == "pass"}
