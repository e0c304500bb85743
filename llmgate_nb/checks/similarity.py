"""Checks on how close a text is to a reference."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

from msgspec import UNSET, UnsetType

from ..common.errors import LlmgateError, count
from ..common.jsontext import show
from ..common.language import BY_CHARACTER, composed, pattern, runs
from ..common.spec import Word
from .base import Ask, ValueCheck, doc
from .counts import Count
from .text import TextCheck
from .view import View

_LETTER = rf"[\w--[{BY_CHARACTER}]]"
_CLITIC = r"(?:n't|'(?:s|m|d|ll|re|ve))\b"
_JOINER = rf"(?<={_LETTER})(?:[-'’./]|[,:](?=\d))(?={_LETTER})"
_INNER_STOP = r"""\.(?!\.\.|[\s"')\]}>]*+$)"""
_WORD = rf"(?:(?!{_CLITIC})(?:{_LETTER}|{_JOINER}))++(?:{_INNER_STOP})?"
_TOKEN = rf"(?V1){_CLITIC}|can(?=not\b)|{_WORD}|\.\.\.|--|\S"


class Levenshtein(TextCheck, frozen=True, kw_only=True, tag="levenshtein"):
    """At most `max` characters must be added, removed or replaced to turn the text into `value`.

    Args:
        value: The text to compare with.

    Example:
        >>> check = lg.checks.Levenshtein(value="colour", max=1)
        >>> lg.assert_passes("color", check)
        >>> lg.assert_passes("cooler", check)
        Traceback (most recent call last):
        AssertionError: levenshtein: output is more than 1 edit from "colour": "cooler"
    """

    value: str | UnsetType = UNSET
    max: Annotated[Count, doc("The largest number of edits that passes.")]

    def _ask(self, value: str) -> Ask:
        distance, read = _edit_distance(), self._reader()
        most, target = self.max, self._fold(value)
        return lambda view: distance(read(view), target, score_cutoff=most) <= most

    def _reason(self, view: View, value: str) -> str:
        how = "at most" if self.negate else "more than"
        return f"{view.name} is {how} {count(self.max, 'edit')} from {show(value)}: {view.quoted()}"


class RougeN(ValueCheck, frozen=True, kw_only=True, tag="rouge-n"):
    """The text shares enough words with the reference `value`: its ROUGE-N F1 score is `min` or more.

    Args:
        value: The reference text.

    Example:
        >>> check = lg.checks.RougeN(value="it ships today", min=0.6)
        >>> lg.assert_passes("it ships soon", check)
        >>> lg.assert_passes("it is lost", check)
        Traceback (most recent call last):
        AssertionError: rouge-n: output scores 0.333 against "it ships today", but must score at ...
    """

    value: Word | UnsetType = UNSET
    min: Annotated[float, doc("The lowest score that passes, from 0 to 1.", gt=0, le=1)]
    n: Annotated[
        int,
        doc("How many words in a row are compared: 1 for single words, 2 for pairs.", ge=1, le=9),
    ] = 1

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


@cache
def _edit_distance() -> Callable[..., int]:
    from rapidfuzz.distance.Levenshtein import distance  # Most gates never need it.

    return distance


def _tokens(text: str) -> list[str]:
    """Words and signs, split much as the Penn Treebank does, but in any script."""
    return pattern(_TOKEN).findall(composed(text.lower()))
