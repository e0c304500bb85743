"""Checks that hold a number within bounds."""

import re
from abc import abstractmethod
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Any, ClassVar

from msgspec import UNSET, Meta, UnsetType

from ..common.errors import FieldError, LlmgateError, count
from ..common.jsontext import clip, show
from ..common.spec import Word
from .base import Ask, Check, ValueCheck, doc
from .language import BY_CHARACTER, caseless, composed, pattern, runs
from .text import TextCheck
from .view import Unreadable, View

Count = Annotated[int, Meta(ge=0)]
Bound = int | Annotated[float, Meta(ge=-1e308, le=1e308)]
_DECIMAL = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,4})?")
_LETTER = rf"[\w--[{BY_CHARACTER}]]"
_CLITIC = r"(?:n't|'(?:s|m|d|ll|re|ve))\b"
_JOINER = rf"(?<={_LETTER})(?:[-'’./]|[,:](?=\d))(?={_LETTER})"
_INNER_STOP = r"""\.(?!\.\.|[\s"')\]}>]*+$)"""
_WORD = rf"(?:(?!{_CLITIC})(?:{_LETTER}|{_JOINER}))++(?:{_INNER_STOP})?"
_TOKEN = rf"(?V1){_CLITIC}|can(?=not\b)|{_WORD}|\.\.\.|--|\S"


class Counted(Check, frozen=True, kw_only=True):
    _noun: ClassVar[str]
    min: Annotated[Count | None, doc("The least, inclusive.")] = None
    max: Annotated[Count | None, doc("The most, inclusive.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_bounds(self.min, self.max)

    @abstractmethod
    def _count(self, view: View) -> int: ...

    def _ask(self, value: Any) -> Ask:
        return lambda view: _within(self._count(view), self.min, self.max)

    def _reason(self, view: View, value: Any) -> str:
        found = count(self._count(view), self._unit(view))
        return f"{view.name} has {found}, {_wanted(self)}: {view.quoted()}"

    def _unit(self, view: View) -> str:
        return self._noun


class Length(Counted, frozen=True, kw_only=True, tag="length"):
    """The text's code points, or a list's or object's items, number from `min` to `max`.

    It also takes the keys of every check, such as `path` and `negate`: see `lg.checks.Check`.

    Args:
        min: The least, inclusive.
        max: The most, inclusive.

    Example:
        >>> check = lg.checks.Length(max=10)
        >>> lg.assert_passes("Yes.", check)
        >>> lg.assert_passes("Yes, of course.", check)
        Traceback (most recent call last):
        AssertionError: length: output has 15 characters, but must be at most 10: "Yes, of course."
    """

    def _count(self, view: View) -> int:
        return len(view.value if _has_items(view) else view.read())

    def _unit(self, view: View) -> str:
        return "item" if _has_items(view) else "character"


class PhraseCount(ValueCheck, frozen=True, kw_only=True, tag="phrase-count"):
    """The text contains `value` from `min` to `max` times, without overlap.

    It also takes the keys of every check, such as `path` and `negate`: see `lg.checks.Check`.

    Args:
        value: The text to count.
        min: The least, inclusive.
        max: The most, inclusive.
        ignore_case: Ignores letter case.
        value_from: A column that holds each case's own `value`.
        value_file: A file that holds `value`.

    Example:
        >>> check = lg.checks.PhraseCount(value="sorry", max=1, ignore_case=True)
        >>> lg.assert_passes("Sorry, it is late.", check)
        >>> lg.assert_passes("Sorry, so sorry.", check)
        Traceback (most recent call last):
        AssertionError: phrase-count: output has "sorry" 2 times, but must be at most 1: "Sorry, so sorry."
    """

    value: Word | UnsetType = UNSET
    min: Annotated[Count | None, doc("The least, inclusive.")] = None
    max: Annotated[Count | None, doc("The most, inclusive.")] = None
    ignore_case: Annotated[bool, doc("Ignores letter case.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_bounds(self.min, self.max)

    def _count(self, view: View, value: str) -> int:
        fold = caseless if self.ignore_case else composed
        # As in a negated search, an escape in JSON hides nothing.
        whole, *inside = (fold(part).count(fold(value)) for part in view.decoded())
        return max(whole, sum(inside))

    def _ask(self, value: Any) -> Ask:
        return lambda view: _within(self._count(view, value), self.min, self.max)

    def _reason(self, view: View, value: Any) -> str:
        times = count(self._count(view, value), "time")
        return f"{view.name} has {show(value)} {times}, {_wanted(self)}: {view.quoted()}"


class Number(Check, frozen=True, kw_only=True, tag="number"):
    """It is a number from `min` to `max`.

    It also takes the keys of every check, such as `path` and `negate`: see `lg.checks.Check`.

    Args:
        min: The least, inclusive.
        max: The most, inclusive.

    Example:
        >>> check = lg.checks.Number(path="$.confidence", min=0, max=1)
        >>> lg.assert_passes({"confidence": 0.8}, check)
        >>> lg.assert_passes({"confidence": 80}, check)
        Traceback (most recent call last):
        AssertionError: number: $.confidence is 80, but must be at least 0 and at most 1
    """

    min: Annotated[Bound | None, doc("The least, inclusive.")] = None
    max: Annotated[Bound | None, doc("The most, inclusive.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _ordered(self.min, self.max)

    def _ask(self, value: Any) -> Ask:
        low, high = (
            None if bound is None else Decimal(repr(bound)) for bound in (self.min, self.max)
        )
        return lambda view: _within(number_in(view), low, high)

    def _reason(self, view: View, value: Any) -> str:
        return f"{view.name} is {clip(str(number_in(view)), 40)}, {_wanted(self)}"


class Levenshtein(TextCheck, frozen=True, kw_only=True, tag="levenshtein"):
    """The text is at most `max` edits of one code point away from `value`.

    It also takes the keys of every check, such as `path` and `negate`: see `lg.checks.Check`.

    Args:
        max: The most edits, inclusive.
        value: The text to compare with.
        ignore_case: Ignores letter case.
        normalize_unicode: Takes `é` as one character to equal `e` followed by an accent.
        value_from: A column that holds each case's own `value`.
        value_file: A file that holds `value`.

    Example:
        >>> check = lg.checks.Levenshtein(value="colour", max=1)
        >>> lg.assert_passes("color", check)
        >>> lg.assert_passes("cooler", check)
        Traceback (most recent call last):
        AssertionError: levenshtein: output is more than 1 edit from "colour": "cooler"
    """

    value: str | UnsetType = UNSET
    max: Annotated[Count, doc("The most edits, inclusive.")]

    def _ask(self, value: str) -> Ask:
        from rapidfuzz.distance.Levenshtein import distance

        most, target = self.max, self._fold(value)
        return lambda view: (
            distance(self._fold(self._read(view)), target, score_cutoff=most) <= most
        )

    def _reason(self, view: View, value: str) -> str:
        how = "at most" if self.negate else "more than"
        return f"{view.name} is {how} {count(self.max, 'edit')} from {show(value)}: {view.quoted()}"


class RougeN(ValueCheck, frozen=True, kw_only=True, tag="rouge-n"):
    """The text's ROUGE-N F1 score against the reference `value` is at least `min`.

    It also takes the keys of every check, such as `path` and `negate`: see `lg.checks.Check`.

    Args:
        min: The least score, inclusive.
        value: The reference text.
        n: The length of the runs of tokens that are compared.
        value_from: A column that holds each case's own `value`.
        value_file: A file that holds `value`.

    Example:
        >>> check = lg.checks.RougeN(value="it ships today", min=0.6)
        >>> lg.assert_passes("it ships soon", check)
        >>> lg.assert_passes("it is lost", check)
        Traceback (most recent call last):
        AssertionError: rouge-n: output scores 0.333 against "it ships today", but must score at ...
    """

    value: Word | UnsetType = UNSET
    min: Annotated[float, doc("The least score, inclusive.", gt=0, le=1)]
    n: Annotated[int, doc("The length of the runs of tokens that are compared.", ge=1, le=9)] = 1

    def _score(self, view: View, value: str) -> float:
        reference, found = (
            runs(_tokens(text), self.n) for text in (value, view.spaced(view.read()))
        )
        # Rounded, so that a score of exactly `min` is not lost to the arithmetic.
        return round(2 * (reference & found).total() / (reference.total() + found.total()), 12)

    def _ask(self, value: str) -> Ask:
        if len(_tokens(value)) < self.n:
            raise LlmgateError(f"has fewer than {count(self.n, 'token')}, so every score is 0")
        return lambda view: self._score(view, value) >= self.min

    def _reason(self, view: View, value: Any) -> str:
        return (
            f"{view.name} scores {self._score(view, value):.3f} against {show(value)}, but must "
            f"score {'below' if self.negate else 'at least'} {self.min}: {view.quoted()}"
        )


def _tokens(text: str) -> list[str]:
    """Words and signs, split much as the Penn Treebank does, but in any script."""
    return pattern(_TOKEN).findall(composed(text.lower()))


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


def _within(found: Any, low: Any, high: Any) -> bool:
    return (low is None or low <= found) and (high is None or found <= high)


def _require_bounds(low: int | None, high: int | None) -> None:
    _ordered(low, high)
    if not low and high is None:
        raise FieldError("min", "above 0, or `max`, is needed: without one every case passes")


def _ordered(low: float | None, high: float | None) -> None:
    if low is not None and high is not None and low > high:
        raise FieldError("min", f"is {low}, above `max` at {high}")


def _wanted(check: Counted | Number | PhraseCount) -> str:
    ends = {"at least": check.min, "at most": check.max}
    bounds = " and ".join(f"{word} {bound}" for word, bound in ends.items() if bound is not None)
    return f"but must {'not ' if check.negate else ''}be {bounds or 'a number'}"


def counter_of(kind: type[Counted]) -> Callable[[View], int]:
    """How checks of this type count."""
    return kind(max=0)._count  # noqa: SLF001 (a hook that this module defines)
