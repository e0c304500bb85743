"""The table of results, case by case, for the reviews that still read it so."""

from collections.abc import Iterable, Iterator, Sequence

from ..cases.case import Case
from ..checks.base import Check
from ..checks.evaluate import Evaluator, Misses
from .results import run_checks


class Engine:
    def __init__(self, checks: Sequence[Check]) -> None:
        self.evaluators = [Evaluator(check) for check in checks]

    def results(self, case: Case) -> tuple[list[Evaluator], Misses]:
        return next(self.results_for([case]))[1]

    def results_for(
        self, cases: Iterable[Case]
    ) -> Iterator[tuple[Case, tuple[list[Evaluator], Misses]]]:
        table = run_checks([e.check for e in self.evaluators], cases)
        applied = {check: set(column.applied) for check, column in table.columns.items()}
        misses = table.by_case()
        for n, case in enumerate(table.cases):
            here = [e for e in self.evaluators if n in applied[e.check.id]]
            yield case, (here, {e: misses[n][e.check.id] for e in here if e.check.id in misses[n]})
