"""Runs checks on every case, and remembers what each one found."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..cases.case import Case
from ..checks.base import Check, substance
from ..checks.evaluate import Miss
from ..checks.python import Python
from ..common import progress
from ..common.errors import LlmgateError
from ..gate.engine import Engine
from ..statistics.outcomes import Outcome, ready
from ..statistics.scores import Mask


class CheckResults(NamedTuple):
    """One check on every case."""

    applies: Mask
    fails: Mask
    errors: Mask
    misses: dict[int, Miss]

    def outcomes(self, cases: Sequence[Case]) -> list[Outcome]:
        return [
            Outcome(cases[n], self.misses.get(n)) for n in np.flatnonzero(self.applies).tolist()
        ]


class CheckRunner:
    """Runs checks on one list of cases, and remembers the results."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases = cases
        self._results: dict[str, CheckResults] = {}
        self._faults: dict[str, LlmgateError] = {}
        self.functions: dict[str, Python] = {}  # The Python checks that it has tried.

    def known(self, check: Check) -> CheckResults | None:
        return self._results.get(substance(check))

    def fault(self, check: Check) -> LlmgateError | None:
        """Why it could not be run at all."""
        return self._faults.get(substance(check))

    def run(self, checks: Sequence[Check]) -> None:
        """Each check alone, so that a broken one does not hold up the others."""
        for done, check in enumerate(checks):
            try:
                self.run_one(check, done, len(checks))
            except LlmgateError as error:
                self._faults[substance(check)] = error

    def run_one(self, check: Check, done: int = 0, total: int = 1) -> CheckResults:
        if known := self.known(check):
            return known
        if isinstance(check, Python):
            self.functions[check.value] = check
        engine = Engine(ready([check]))
        applies, fails, errors = np.zeros((3, len(self._cases)), dtype=bool)
        misses: dict[int, Miss] = {}
        for n, (_, (applied, missed)) in enumerate(engine.results_for(self._cases)):
            progress.report((done + n / len(self._cases)) / total)
            applies[n], fails[n] = bool(applied), bool(missed)
            if missed:
                [misses[n]] = missed.values()
                errors[n] = misses[n].kind == "error"
        found = self._results[substance(check)] = CheckResults(applies, fails, errors, misses)
        return found

    def forget(self, keep: Sequence[Check]) -> None:
        """Each keystroke in a form leaves results behind."""
        self._results = {substance(c): found for c in keep if (found := self.known(c))}
