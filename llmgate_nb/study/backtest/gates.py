"""The gate that export would write on one variant, run on another. Each check runs once on a case."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ...cases.case import SAMPLE_OF, Case, sample_of
from ...cases.variants import as_recorded, recorded_id
from ...checks.base import Check
from ...common.errors import LlmgateError
from ...gate.baseline.file import Baseline
from ...gate.counting import count_results
from ...gate.results import Column, run_checks
from ...gate.results import Results as Results
from ...statistics.split import Split
from ..export.on_failures import OnFailures, TooFewPass, decide_on_failures

Inputs = tuple[str, ...]


class _Gate(NamedTuple):
    checks: list[Check]
    baseline: Baseline
    green: set[str]  # The checks that hold on the variant that they were exported on.


class SwapGates:
    """`refusals` says, by variant, why export would have refused a check there."""

    def __init__(
        self,
        split: Split,
        checks: Sequence[Check],
        on_failures: OnFailures | Mapping[str, OnFailures],
        known: Results | Mapping[str, None] | None,
    ) -> None:
        """`known` has the results of the checks that need not be run again."""
        # A swap keeps only the inputs that both sides have, which may be fewer than `min_cases`.
        self._checks = [replace(check, min_cases=1) for check in checks]
        self._split, self._on_failures = split, on_failures
        self._gates: dict[tuple[str, Inputs], _Gate] = {}
        self.refusals: dict[str, str] = {}
        recorded = {
            case.id: _as_recording(case, name, number)
            for inputs in split.cases.values()
            for name, cases in inputs.items()
            for number, case in enumerate(cases, 1)
        }
        self._positions = {name: n for n, name in enumerate(recorded)}
        cases = [case for inputs in split.cases.values() for own in inputs.values() for case in own]
        columns: dict[str, Column] = {}
        if isinstance(known, Results):
            at = {case.id: n for n, case in enumerate(known.cases)}
            columns |= known.among([at[name] for name in recorded]).columns
        columns |= run_checks([c for c in checks if c.id not in columns], cases).columns
        Results(cases, columns).without_errors()
        for check, column in columns.items():
            if not column.applied:
                raise LlmgateError(f"the `when` of check `{check}` matches no case")
        self._all = Results(list(recorded.values()), columns)

    def blocks(self, old: str, new: str, inputs: Inputs) -> dict[str, bool]:
        """For each check that would be green on the old variant, whether it stops the new one."""
        if (old, inputs) not in self._gates:
            self._gates[old, inputs] = self._export(old, self._results(old, inputs))
        gate = self._gates[old, inputs]
        green = count_results(gate.checks, self._results(new, inputs), gate.baseline).green()
        return {check.id: check.id not in green for check in gate.checks if check.id in gate.green}

    def _results(self, variant: str, inputs: Inputs) -> Results:
        ids = [case.id for name in inputs for case in self._split.cases[variant][name]]
        return self._all.among([self._positions[name] for name in ids])

    def _export(self, variant: str, results: Results) -> _Gate:
        checks = [check for check in self._checks if results.columns[check.id].applied]
        red = {check.id for check in checks} - count_results(checks, results).green()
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
        counted = count_results(final, results)
        return _Gate(final, Baseline(counted.as_baseline()), counted.green())


def _as_recording(case: Case, input_name: str, number: int) -> Case:
    """Known failures and baselines go by ids, which two recordings of one app have in common."""
    if recorded_id(case) != case.id:
        return as_recorded(case)
    extra = case.extra | {SAMPLE_OF: sample_of(case) or input_name}
    return replace(case, id=f"{input_name}#{number}", group=input_name, extra=extra)
