"""Put a gate's checks to cases."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from ..cases.case import Case
from ..checks.base import Check
from ..checks.evaluate import CRASH, Evaluator, IsShown, Misses, misses
from .scope import Scope

BATCH = 32  # Cases. One step at a time over several is quicker, as its code stays in the cache.


class Engine:
    """Says for each case which checks apply, and how it does on each."""

    def __init__(self, checks: Sequence[Check]) -> None:
        self.evaluators = [Evaluator(check) for check in checks]
        self._scope = Scope(self.evaluators)

    def results(self, case: Case) -> tuple[list[Evaluator], Misses]:
        """The checks that apply to the case, and the misses among them."""
        return self.results_of([case])[0]

    def results_of(
        self, cases: Sequence[Case], is_shown: IsShown | None = None
    ) -> list[tuple[list[Evaluator], Misses]]:
        """The `results` of each case. Cases that have the same checks are run together, for speed."""
        results = []
        alike = defaultdict(list)
        for n, case in enumerate(cases):
            sure, unclear = self._scope.find(case)
            applied = [*sure, *unclear] if unclear else sure
            if case.output is None:
                # A crash outside every `when` must still turn the gate red, so the first check takes it.
                applied = applied or self.evaluators[:1]
                results.append((applied, dict.fromkeys(applied, CRASH)))
            else:
                results.append((applied, unclear))
                alike[tuple(sure)].append(n)
        for evaluators, places in alike.items():
            every = misses(evaluators, [cases[n] for n in places], is_shown)
            for n, found in zip(places, every, strict=True):
                if found:
                    applied, unclear = results[n]
                    results[n] = applied, found | unclear
        return results

    def results_for(
        self, cases: Iterable[Case]
    ) -> Iterator[tuple[Case, tuple[list[Evaluator], Misses]]]:
        """Each case with its `results`, run a batch at a time."""
        cases = iter(cases)
        while batch := list(islice(cases, BATCH)):
            yield from zip(batch, self.results_of(batch), strict=True)
