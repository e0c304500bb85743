"""Checks that good outputs pass, though nothing shows that they catch a bad one."""

from ... import checks
from ...checks.base import Check
from ...common.errors import count
from ...statistics.scores import Mask
from .candidates import SharedColumns, answers, form, no_leaks
from .measurements import Candidate, Measurements
from .structure import shape

_NEARLY_ALL = 0.9
_GUARDS = (checks.IsRefusal, checks.NoPlaceholder, checks.NoRepetition, checks.NoCutOff)


def unproven(
    measured: Measurements, have: SharedColumns, good: Mask, *, marked: bool
) -> tuple[list[Check], list[Check]]:
    """The structure that nearly all share; and the answer for each class, with common guards."""

    def passing(candidate: Candidate) -> float:
        return float(1 - candidate.fails[good].mean())

    def told(candidate: Candidate) -> Check:
        holding = f"{(good & ~candidate.fails).sum():,} of {count(int(good.sum()), 'output')}"
        return candidate.explained(f"Not validated; it holds for {holding}.")

    found, places = shape(measured, good, have.classes, marked=marked)
    shared = [c for c in found if passing(c) >= _NEARLY_ALL][:1]
    per_class = [c for c in answers(measured, have, places) if c.check.per and passing(c) > 0.25]
    others = sorted(per_class, key=passing, reverse=True)[:1] + [
        c
        for place in places["prose"][:1]
        for c in form(measured, have, place, good)
        if marked and isinstance(c.check, _GUARDS) and passing(c) == 1
    ]
    others += no_leaks(measured, good) if marked else ()
    return list(map(told, shared)), list(map(told, others))
