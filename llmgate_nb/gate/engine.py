"""Put a gate's checks to one case."""

from collections.abc import Sequence

from ..cases.case import Case
from ..checks.base import Check
from ..checks.evaluate import CRASH, Evaluator, IsShown, Miss, misses
from .scope import Scope


class Engine:
    """Says for one case at a time which checks apply, and how it does on each."""

    def __init__(self, checks: Sequence[Check]) -> None:
        self.evaluators = [Evaluator(check) for check in checks]
        self._scope = Scope(self.evaluators)

    def results(
        self, case: Case, is_shown: IsShown | None = None
    ) -> tuple[list[Evaluator], dict[Evaluator, Miss]]:
        """The checks that apply to the case, and the misses among them."""
        applied, unclear = self._scope.find(case)
        if case.output is None:
            # A crash outside every `when` must still turn the gate red, so the first check takes it.
            applied = [*applied, *unclear] or self.evaluators[:1]
            return applied, dict.fromkeys(applied, CRASH)
        found = misses(applied, case, is_shown)
        return ([*applied, *unclear], found | unclear) if unclear else (applied, found)
