"""Add checks that were found elsewhere to the workbench's list."""

from itertools import count

from msgspec.structs import replace

from ..checks.base import Check, check_keys, substance
from .choices import Pick
from .state import WorkbenchState


def listed(state: WorkbenchState, check: Check) -> Pick | None:
    """The one that asks the same, whatever its id."""
    wanted = substance(check)
    return next((p for p in state.choices.picks if substance(p.check()) == wanted), None)


def set_ticked(state: WorkbenchState, check: Check, *, ticked: bool) -> None:
    """A check that is not yet listed joins under an id that is free."""
    if pick := listed(state, check):
        state.put(replace(pick, ticked=ticked), pick.id)
    elif ticked:
        taken, name, numbers = {pick.id for pick in state.choices.picks}, check.id, count(2)
        while name in taken:
            name = f"{check.id}-{next(numbers)}"
        state.put(Pick(keys=check_keys(check) | {"id": name}, origin="own", ticked=True), None)
