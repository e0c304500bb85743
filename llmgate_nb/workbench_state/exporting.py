"""The choice for today's failures, with its risk, and the Python that repeats an export."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..checks.base import Check, check_keys
from ..common.errors import LlmgateError
from ..gate.tally import Tally
from ..statistics.outcomes import Outcome
from ..statistics.scores import Mask
from ..study.export.on_failures import Decision, OnFailures, decide_on_failures
from .state import CheckResults, WorkbenchState


class Failing(NamedTuple):
    check: Check
    fails: Mask
    total: int
    floor: Decision | str  # Or why it can have none.
    # The chance of a red gate on an unchanged app, were its failures to fall at random.
    known_risk: float | str


def failing(
    state: WorkbenchState, checks: Sequence[Check], results: Sequence[CheckResults]
) -> list[Failing]:
    """The checks that do not hold today. Each floor is as it would be beside the others chosen."""
    outcomes = {
        check.id: [
            Outcome(state.cases[n], found.misses.get(n))
            for n in np.flatnonzero(found.applies).tolist()
        ]
        for check, found in zip(checks, results, strict=True)
        if found.fails.any()
    }
    red = [
        check for check in checks if check.id in outcomes and not _holds(check, outcomes[check.id])
    ]
    floors = [c for c in red if state.choices.on_failures.get(c.id) == "floor"]
    found = []
    for check in red:
        together = [check, *(other for other in floors if other is not check)]
        fails, total = results[checks.index(check)].fails, len(outcomes[check.id])
        passing, known = total - int(fails.sum()), _decision([check], outcomes, "known")
        risk = known if isinstance(known, str) else 1 - (passing / total) ** passing
        found.append(Failing(check, fails, total, _decision(together, outcomes, "floor"), risk))
    return found


def usable_choices(state: WorkbenchState, red: Sequence[Failing]) -> dict[str, OnFailures]:
    """What the user chose for each failing check, where that is still possible."""
    chosen = state.choices.on_failures
    return {
        f.check.id: how
        for f in red
        if (how := chosen.get(f.check.id))
        and not isinstance({"floor": f.floor, "known": f.known_risk}.get(how), str)
    }


def _decision(
    checks: list[Check], outcomes: dict[str, list[Outcome]], how: OnFailures
) -> Decision | str:
    """The first check, or why it cannot be treated so."""
    choice = {check.id: how for check in checks}
    try:
        return decide_on_failures(checks, outcomes, set(choice), choice)[0]
    except LlmgateError as error:
        return _decision(checks[:1], outcomes, how) if checks[1:] else str(error)


def _holds(check: Check, outcomes: list[Outcome]) -> bool:
    tally = Tally(check)
    for outcome in outcomes:
        tally.add(*outcome)
    return tally.result().status == "pass"


def python(gate: str, checks: Sequence[Check], on_failures: Mapping[str, OnFailures]) -> str:
    lines = ["checks = ["]
    for check in checks:
        keys = (
            f"        {key}={value!r}," for key, value in check_keys(check).items() if key != "type"
        )
        lines += [f"    lg.checks.{type(check).__name__}(", *keys, "    ),"]
    choice = f", on_failures={dict(on_failures)!r}" if on_failures else ""
    return "\n".join([*lines, "]", f"study.export({gate!r}, checks{choice})"])
