"""Failures that no floor and no baseline excuses, because the model's replies did not change.

Only a model is allowed luck. If a case passed on the same replies before, the code broke it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..cases.case import Case
from ..checks.base import Check, substance
from .check_result import Failure
from .engine import Engine


class EarlierCase(NamedTuple):
    """A case with the answer that earlier code gave on the same replies."""

    case: Case
    accepted: Sequence[str] = ()  # The `acceptance_of` each check that it may fail today.


def allows_for_chance(check: Check) -> bool:
    return check.baseline or check.min_pass_rate < 1


def acceptance_of(check: Check) -> str:
    """A hash of what the check asks, whatever it is called and whatever it allows."""
    return substance(check, leave=("baseline", "min_pass_rate", "per", "min_cases"))[:12]


def regressions(
    checks: Iterable[Check], today: Iterable[Case], earlier: Iterable[EarlierCase]
) -> Mapping[str, list[Failure]]:
    """By check id, for the checks that allow for chance. `today` is read only if it must be."""
    by_case = defaultdict(list)
    for each in earlier:
        by_case[each.case.id].append(each)
    engine, found = Engine(list(filter(allows_for_chance, checks))), defaultdict(list)
    changed = (case for case in today if case.id in by_case and case.output is not None)
    for case, (_, misses) in engine.results_for(changed if by_case and engine.evaluators else ()):
        before = [(each, engine.results(each.case)) for each in by_case[case.id]] if misses else []
        for evaluator, miss in misses.items():
            acceptance = acceptance_of(evaluator.check)
            if any(
                evaluator in applied and evaluator not in missed and acceptance not in each.accepted
                for each, (applied, missed) in before
            ):
                found[evaluator.check.id].append(Failure(str(case.id), miss.reason))
    return {check: sorted(failures) for check, failures in found.items()}
