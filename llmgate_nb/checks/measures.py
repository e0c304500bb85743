"""Checks that hold a number within bounds."""

import re
from abc import abstractmethod
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from typing import Annotated, Any, ClassVar

from msgspec import UNSET, Meta, UnsetType

from ..common.errors import FieldError, count
from ..common.jsontext import clip, show
from .base import Ask, Check, doc
from .text import TextCheck
from .view import Unreadable, View

__all__ = ["Length", "Levenshtein", "Number"]

Count = Annotated[int, Meta(ge=0)]
Finite = int | Annotated[float, Meta(ge=-1e308, le=1e308)]
_DECIMAL = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,4})?")


class Counted(Check, frozen=True, kw_only=True):
    _noun: ClassVar[str]
    min: Annotated[Count | None, doc("The least, inclusive.")] = None
    max: Annotated[Count | None, doc("The most, inclusive.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_bounds(self.min, self.max)

    @abstractmethod
    def _count(self, view: View) -> int: ...

    def _ask(self, value: Any) -> Ask:
        return lambda view: within(self._count(view), self.min, self.max)

    def _reason(self, view: View, value: Any) -> str:
        found = count(self._count(view), self._unit(view))
        return (
            f"{view.name} has {found}, {wanted(self.min, self.max, self.negate)}: {view.quoted()}"
        )

    def _unit(self, view: View) -> str:
        return self._noun


class Length(Counted, frozen=True, kw_only=True, tag="length"):
    """The text's code points, or a list's or object's items, number from `min` to `max`."""

    def _count(self, view: View) -> int:
        return len(view.value if _has_items(view) else view.read())

    def _unit(self, view: View) -> str:
        return "item" if _has_items(view) else "character"


class Number(Check, frozen=True, kw_only=True, tag="number"):
    """It is a number from `min` to `max`."""

    min: Annotated[Finite | None, doc("The least, inclusive.")] = None
    max: Annotated[Finite | None, doc("The most, inclusive.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _ordered(self.min, self.max)

    def _ask(self, value: Any) -> Ask:
        low, high = (
            None if bound is None else Decimal(repr(bound)) for bound in (self.min, self.max)
        )
        return lambda view: within(number_in(view), low, high)

    def _reason(self, view: View, value: Any) -> str:
        return f"{view.name} is {clip(str(number_in(view)), 40)}, {wanted(self.min, self.max, self.negate)}"


class Levenshtein(TextCheck, frozen=True, kw_only=True, tag="levenshtein"):
    """The text is at most `max` edits of one code point away from `value`."""

    value: str | UnsetType = UNSET
    max: Annotated[Count, doc("The most edits, inclusive.")]

    def _ask(self, value: str) -> Ask:
        distance, most, target = _distance(), self.max, self._fold(value)
        return lambda view: (
            distance(self._fold(self._read(view)), target, score_cutoff=most) <= most
        )

    def _reason(self, view: View, value: str) -> str:
        how = "at most" if self.negate else "more than"
        return f"{view.name} is {how} {count(self.max, 'edit')} from {show(value)}: {view.quoted()}"


@cache
def _distance() -> Callable[..., int]:
    from rapidfuzz.distance.Levenshtein import distance

    return distance


def _has_items(view: View) -> bool:
    """An output that is a list is judged as its JSON text, so that both forms give one result."""
    return isinstance(view.value, list | dict) and (
        view.selected or view.column not in ("input", "output")
    )


def number_in(view: View) -> Decimal:
    if view.selected:
        if type(view.value) in (int, float):
            return Decimal(repr(view.value))
    elif _DECIMAL.fullmatch(text := view.read().strip()):
        return Decimal(text)
    raise Unreadable(f"{view.name} is {view.quoted()}, not a number such as 1250.5")


def within(found: Any, low: Any, high: Any) -> bool:
    return (low is None or low <= found) and (high is None or found <= high)


def require_bounds(low: int | None, high: int | None) -> None:
    _ordered(low, high)
    if not low and high is None:
        raise FieldError("min", "above 0, or `max`, is needed: without one every case passes")


def _ordered(low: float | None, high: float | None) -> None:
    if low is not None and high is not None and low > high:
        raise FieldError("min", f"is {low}, above `max` at {high}")


def wanted(low: float | None, high: float | None, negate: bool) -> str:
    bounds = [
        f"{word} {bound}"
        for word, bound in (("at least", low), ("at most", high))
        if bound is not None
    ]
    return f"but must {'not ' if negate else ''}be {' and '.join(bounds) or 'a number'}"


def counter_of(kind: type[Counted]) -> Callable[[View], int]:
    """How checks of this type count."""
    return kind(max=0)._count
