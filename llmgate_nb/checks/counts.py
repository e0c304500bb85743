"""Checks that count the parts of a text."""

from collections.abc import Iterator
from typing import Annotated

from .base import doc
from .language import LIST_MARK, count_words, pattern, sentences
from .measures import Counted
from .view import View


class WordCount(Counted, frozen=True, kw_only=True, tag="word-count"):
    """The text's words number from `min` to `max`. A Chinese or Japanese character is one.

    It also takes the keys of every check, such as `path` and `negate`: see `lg.checks.Check`.

    Args:
        min: The least, inclusive.
        max: The most, inclusive.

    Example:
        >>> check = lg.checks.WordCount(max=3)
        >>> lg.assert_passes("It ships today.", check)
        >>> lg.assert_passes("It will ship today.", check)
        Traceback (most recent call last):
        AssertionError: word-count: output has 4 words, but must be at most 3: "It will ship today."
    """

    _noun = "word"

    def _count(self, view: View) -> int:
        return count_words(view.spaced(view.read()))


class SentenceCount(Counted, frozen=True, kw_only=True, tag="sentence-count"):
    """The text's sentences number from `min` to `max`.

    It also takes the keys of every check, such as `path` and `negate`: see `lg.checks.Check`.

    Args:
        min: The least, inclusive.
        max: The most, inclusive.

    Example:
        >>> check = lg.checks.SentenceCount(max=1)
        >>> lg.assert_passes("Dr. Rao is in.", check)
        >>> lg.assert_passes("Hello. Come in.", check)
        Traceback (most recent call last):
        AssertionError: sentence-count: output has 2 sentences, but must be at most 1: "Hello. Come in."
    """

    _noun = "sentence"

    def _count(self, view: View) -> int:
        return len(sentences(view.spaced(view.read())))


class LineCount(Counted, frozen=True, kw_only=True, tag="line-count"):
    r"""The text's lines that are not blank number from `min` to `max`.

    It also takes the keys of every check, such as `path` and `negate`: see `lg.checks.Check`.

    Args:
        min: The least, inclusive.
        max: The most, inclusive.

    Example:
        >>> check = lg.checks.LineCount(max=1)
        >>> lg.assert_passes("Tea and jam", check)
        >>> lg.assert_passes("Tea\nJam", check)
        Traceback (most recent call last):
        AssertionError: line-count: output has 2 lines, but must be at most 1: "Tea\nJam"
    """

    _noun = "line"

    def _count(self, view: View) -> int:
        return sum(bool(line.strip()) for line in view.read().splitlines())


class ParagraphCount(Counted, frozen=True, kw_only=True, tag="paragraph-count"):
    r"""The text's paragraphs, as blank lines or Markdown rules part them, number from `min` to `max`.

    It also takes the keys of every check, such as `path` and `negate`: see `lg.checks.Check`.

    Args:
        min: The least, inclusive.
        max: The most, inclusive.

    Example:
        >>> check = lg.checks.ParagraphCount(max=1)
        >>> lg.assert_passes("Hello.\nBye.", check)
        >>> lg.assert_passes("Hello.\n\nBye.", check)
        Traceback (most recent call last):
        AssertionError: paragraph-count: output has 2 paragraphs, but must be at most 1: "Hello.\n\nBye."
    """

    _noun = "paragraph"

    def _count(self, view: View) -> int:
        filled = [bool(line.strip()) and not _is_rule(line) for line in view.read().splitlines()]
        return sum(
            now and not before for before, now in zip([False, *filled], filled, strict=False)
        )


class BulletCount(Counted, frozen=True, kw_only=True, tag="bullet-count"):
    r"""The text's list items, outside code, number from `min` to `max`.

    It also takes the keys of every check, such as `path` and `negate`: see `lg.checks.Check`.

    Args:
        numbered: Counts items such as `1.` too.
        min: The least, inclusive.
        max: The most, inclusive.

    Example:
        >>> check = lg.checks.BulletCount(min=2)
        >>> lg.assert_passes("- Tea\n- Jam", check)
        >>> lg.assert_passes("- Tea and jam", check)
        Traceback (most recent call last):
        AssertionError: bullet-count: output has 1 list item, but must be at least 2: "- Tea and jam"
    """

    _noun = "list item"
    numbered: Annotated[bool, doc("Counts items such as `1.` too.")] = True

    def _count(self, view: View) -> int:
        return sum(
            bool(pattern(LIST_MARK).match(line)) and not _is_rule(line)
            for line in _outside_code(view.read())
            if self.numbered or not line.lstrip()[:1].isdigit()
        )


class HeadingCount(Counted, frozen=True, kw_only=True, tag="heading-count"):
    r"""The text's Markdown `#` headings, outside code, number from `min` to `max`.

    It also takes the keys of every check, such as `path` and `negate`: see `lg.checks.Check`.

    Args:
        min: The least, inclusive.
        max: The most, inclusive.

    Example:
        >>> check = lg.checks.HeadingCount(min=1)
        >>> lg.assert_passes("# Refunds\nThey take 5 days.", check)
        >>> lg.assert_passes("They take 5 days.", check)
        Traceback (most recent call last):
        AssertionError: heading-count: output has 0 headings, but must be at least 1: "They take 5 days."
    """

    _noun = "heading"

    def _count(self, view: View) -> int:
        heading = pattern(r" {0,3}#{1,6}[ \t]++\S")
        return sum(bool(heading.match(line)) for line in _outside_code(view.read()))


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
