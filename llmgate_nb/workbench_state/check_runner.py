"""Runs checks on every case, and remembers what each one found."""

from collections.abc import Sequence

import numpy as np

from ..cases.case import Case
from ..checks.base import Check, check_hash
from ..checks.python import Python
from ..common import progress
from ..common.errors import LlmgateError
from ..gate.results import Engine, Results, ready


class CheckResults:
    """One check's column of the table, as masks over the cases."""

    def __init__(self, results: Results) -> None:
        [self.column] = results.columns.values()
        self.misses = self.column.misses
        self.applies, self.fails, self.errors = np.zeros((3, len(results.cases)), dtype=bool)
        self.applies[self.column.applied] = self.fails[list(self.misses)] = True
        self.errors[[n for n, miss in self.misses.items() if miss.kind == "error"]] = True


class CheckRunner:
    """Runs checks on one list of cases, and remembers the results."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases = cases
        self._results: dict[str, CheckResults] = {}
        self._faults: dict[str, LlmgateError] = {}
        self.functions: dict[str, Python] = {}  # The Python checks that it has tried.

    def known(self, check: Check) -> CheckResults | None:
        return self._results.get(check_hash(check))

    def fault(self, check: Check) -> LlmgateError | None:
        """Why it could not be run at all."""
        return self._faults.get(check_hash(check))

    def run(self, checks: Sequence[Check]) -> None:
        """Each check alone, so that a broken one does not hold up the others."""
        for done, check in enumerate(checks):
            try:
                self.run_one(check, done, len(checks))
            except LlmgateError as error:
                self._faults[check_hash(check)] = error

    def run_one(self, check: Check, done: int = 0, total: int = 1) -> CheckResults:
        if known := self.known(check):
            return known
        if isinstance(check, Python):
            self.functions[check.value] = check
        engine = Engine(ready([check]))
        results = engine.run(self._cases, lambda share: progress.report((done + share) / total))
        found = self._results[check_hash(check)] = CheckResults(results)
        return found

    def forget(self, keep: Sequence[Check]) -> None:
        """Each keystroke in a form leaves results behind."""
        self._results = {check_hash(c): found for c in keep if (found := self.known(c))}
