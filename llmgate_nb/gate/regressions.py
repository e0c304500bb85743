"""Failures that no floor and no baseline excuses, because the model's replies did not change.

Only a model is allowed luck. If a case passed on the same replies before, the code broke it.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..cases.case import Case
from ..checks.base import Check, check_hash
from .check_result import Failure
from .results import run_checks


class EarlierCase(NamedTuple):
    """A case with the answer that earlier code gave on the same replies."""

    case: Case
    accepted: Sequence[str] = ()  # The `acceptance_of` each check that it may fail today.


def allows_for_chance(check: Check) -> bool:
    return check.baseline or check.min_pass_rate < 1


def acceptance_of(check: Check) -> str:
    """A hash of what the check asks, whatever it is called and whatever it allows."""
    return check_hash(check, leave=("baseline", "min_pass_rate", "per", "min_cases"))[:12]


def regressions(
    checks: Iterable[Check], today: Iterable[Case], earlier: Iterable[EarlierCase]
) -> Mapping[str, list[Failure]]:
    """By check id, for the checks that allow for chance. `today` is read only if it must be."""
    checks, before = list(filter(allows_for_chance, checks)), list(earlier)
    if not (checks and before):
        return {}
    ids = {each.case.id for each in before}
    now = run_checks(checks, (case for case in today if case.id in ids and case.output is not None))
    failing = {now.cases[n].id for n in now.by_case()}
    before = [each for each in before if each.case.id in failing]
    then, found = run_checks(checks, (each.case for each in before)), {}
    for check in checks:
        column, acceptance = then.columns[check.id], acceptance_of(check)
        passed = {
            before[n].case.id
            for n in column.applied
            if n not in column.misses and acceptance not in before[n].accepted
        }
        found[check.id] = sorted(
            Failure(str(case.id), miss.reason)
            for case, miss in now[check.id]
            if miss and case.id in passed
        )
    return {check: failures for check, failures in found.items() if failures}
