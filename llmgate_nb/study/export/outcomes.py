"""How each case does on each check."""

from collections.abc import Sequence
from typing import NamedTuple

from ...cases.case import Case
from ...checks.base import Check
from ...checks.evaluate import Miss
from ...gate.engine import Engine


class Outcome(NamedTuple):
    case: Case
    miss: Miss | None


def outcomes(checks: Sequence[Check], cases: Sequence[Case]) -> dict[str, list[Outcome]]:
    """By check id, for the cases that the check applies to."""
    engine = Engine(checks)
    found: dict[str, list[Outcome]] = {check.id: [] for check in checks}
    for case in cases:
        applied, misses = engine.results(case)
        for evaluator in applied:
            found[evaluator.check.id].append(Outcome(case, misses.get(evaluator)))
    return found
