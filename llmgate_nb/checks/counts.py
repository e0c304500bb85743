"""Checks that count the parts of a text."""

from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import UNSET, UnsetType

from ..common.errors import count
from ..common.jsontext import show
from ..common.spec import Word
from .base import Ask, ValueCheck, doc
from .language import LIST_MARK, caseless, composed, count_words, pattern, sentences
from .measures import Count, Counted, require_bounds, wanted, within
from .view import View

__all__ = [
    "BulletCount",
    "HeadingCount",
    "LineCount",
    "ParagraphCount",
    "PhraseCount",
    "SentenceCount",
    "WordCount",
]


class WordCount(Counted, frozen=True, kw_only=True, tag="word-count"):
    """The text's words number from `min` to `max`. A Chinese or Japanese character is one."""

    _noun = "word"

    def _count(self, view: View) -> int:
        return count_words(view.spaced(view.read()))


class SentenceCount(Counted, frozen=True, kw_only=True, tag="sentence-count"):
    """The text's sentences number from `min` to `max`."""

    _noun = "sentence"

    def _count(self, view: View) -> int:
        return len(sentences(view.spaced(view.read())))


class LineCount(Counted, frozen=True, kw_only=True, tag="line-count"):
    """The text's lines that are not blank number from `min` to `max`."""

    _noun = "line"

    def _count(self, view: View) -> int:
        return sum(bool(line.strip()) for line in view.read().splitlines())


class ParagraphCount(Counted, frozen=True, kw_only=True, tag="paragraph-count"):
    """The text's paragraphs, as blank lines or Markdown rules part them, number from `min` to `max`."""

    _noun = "paragraph"

    def _count(self, view: View) -> int:
        filled = [bool(line.strip()) and not _is_rule(line) for line in view.read().splitlines()]
        return sum(
            now and not before for before, now in zip([False, *filled], filled, strict=False)
        )


class BulletCount(Counted, frozen=True, kw_only=True, tag="bullet-count"):
    """The text's list items, outside code, number from `min` to `max`."""

    _noun = "list item"
    numbered: Annotated[bool, doc("Counts items such as `1.` too.")] = True

    def _count(self, view: View) -> int:
        return sum(
            bool(pattern(LIST_MARK).match(line)) and not _is_rule(line)
            for line in _outside_code(view.read())
            if self.numbered or not line.lstrip()[:1].isdigit()
        )


class HeadingCount(Counted, frozen=True, kw_only=True, tag="heading-count"):
    """The text's Markdown `#` headings, outside code, number from `min` to `max`."""

    _noun = "heading"

    def _count(self, view: View) -> int:
        heading = pattern(r" {0,3}#{1,6}[ \t]++\S")
        return sum(bool(heading.match(line)) for line in _outside_code(view.read()))


class PhraseCount(ValueCheck, frozen=True, kw_only=True, tag="phrase-count"):
    """The text contains `value` from `min` to `max` times, without overlap."""

    value: Word | UnsetType = UNSET
    min: Annotated[Count | None, doc("The least, inclusive.")] = None
    max: Annotated[Count | None, doc("The most, inclusive.")] = None
    ignore_case: Annotated[bool, doc("Ignores letter case.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_bounds(self.min, self.max)

    def _count(self, view: View, value: str) -> int:
        fold = caseless if self.ignore_case else composed
        # As in a negated search, an escape in JSON hides nothing.
        whole, *inside = (fold(part).count(fold(value)) for part in view.decoded())
        return max(whole, sum(inside))

    def _ask(self, value: Any) -> Ask:
        return lambda view: within(self._count(view, value), self.min, self.max)

    def _reason(self, view: View, value: Any) -> str:
        times = count(self._count(view, value), "time")
        return f"{view.name} has {show(value)} {times}, {wanted(self.min, self.max, self.negate)}: {view.quoted()}"


def _is_rule(line: str) -> bool:
    marks = "".join(line.split())
    return len(marks) >= 3 and set(marks) in ({"*"}, {"-"}, {"_"})


def _outside_code(text: str) -> Iterator[str]:
    inside = False
    for line in text.splitlines():
        if line.lstrip().startswith(("```", "~~~")) and line.count("```") < 2:
            inside = not inside
        elif not inside:
            yield line
