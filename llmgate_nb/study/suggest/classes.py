"""Keep a class that is too small for a floor from denying the others theirs."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...cases.case import Case
from ...checks.base import Check
from ...statistics import floors
from ...statistics.outcomes import outcomes
from ..export.on_failures import samples


def with_room_for_floors(checks: list[Check], cases: Sequence[Case], most: int) -> list[Check]:
    """Such a check holds over all cases, and a copy of it holds for each of the larger classes."""
    made: list[Check] = []
    room = most - len(checks)
    for check in checks:
        results = outcomes([check], cases)[check.id] if check.per else []
        classes = samples(check, results)
        risk = floors.risk_each(len(checks) * (len(classes) + 1))
        large = sorted(str(name) for name, seen in classes.items() if floors.floor(seen, risk) > 0)
        if not check.per or len(large) == len(classes) or not any(miss for _, miss in results):
            made.append(check)
            continue
        made.append(replace(check, per=None, why=check.why.replace(", in each class", "")))
        if large and room > 0:
            room -= 1
            why = f"As {check.id}, in each class that has enough passing cases for a floor."
            made.append(replace(check, id=f"{check.id}-by-class", when={check.per: large}, why=why))
    return made
