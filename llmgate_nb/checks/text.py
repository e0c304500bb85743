"""Checks that compare or search text."""

from collections.abc import Callable
from typing import Annotated, Any

from msgspec import UNSET, Meta, UnsetType

from ..common.errors import LlmgateError
from ..common.jsontext import NotJson, as_text, parse, same, show
from ..common.language import caseless, composed
from ..common.spec import Word
from ..common.yaml_nodes import Node
from .base import Ask, ValueCheck, doc
from .comparison import spelt_json
from .patterns import searcher
from .view import Reach, View

Phrases = Annotated[list[Word], Meta(min_length=1)]


class TextCheck(ValueCheck, frozen=True, kw_only=True):
    ignore_case: Annotated[bool, doc("Ignores letter case.")] = False
    normalize_unicode: Annotated[
        bool, doc("Treats the two ways to encode an accented letter, such as `é`, as equal.")
    ] = True

    def _fold(self, text: str) -> str:
        """A text in the form in which it is compared."""
        if self.ignore_case:
            text = text.casefold()
        return composed(text) if self.normalize_unicode else text

    def _reader(self) -> Callable[[View], str]:
        """It gives a view's text in that form. A view has its accents composed already."""
        if not self.normalize_unicode:
            return lambda view: self._fold(view.read_as_written())
        if getattr(self, "ignore_characters", ""):
            return lambda view: self._fold(view.read())
        return (lambda view: caseless(view.read())) if self.ignore_case else View.read


class Search(TextCheck, frozen=True, kw_only=True):
    """Looks for something anywhere in the text. Negated, it also looks behind JSON's escapes."""

    def _reach(self) -> Reach:
        return "arguments" if self.negate and not self.leak else super()._reach()

    def _meant(self, needle: str) -> str:
        """What YAML does to a needle can make a negated search pass everything."""
        if "\b" in needle:
            raise LlmgateError(
                "holds a backspace; put a pattern with \\b in single quotes, or r'…' in Python"
            )
        ends_in_a_break = needle.endswith("\n") and needle.strip()
        if self.negate and ends_in_a_break and not needle.startswith("(?x"):
            raise LlmgateError("ends with a line break; start a YAML block with `|-` or `>-`")
        return needle


class PhraseSearch(Search, frozen=True, kw_only=True):
    ignore_characters: Annotated[
        str, doc('Characters to drop from both sides first. With ",", 1000 is found in 1,000.')
    ] = ""

    def _fold(self, text: str) -> str:
        text = super()._fold(text)
        if self.ignore_characters:
            for character in super()._fold(self.ignore_characters):
                text = text.replace(character, "")
        return text

    def _ask(self, value: Any) -> Ask:
        return self._any_of([value] if isinstance(value, str) else value)

    def _any_of(self, needles: list[str]) -> Ask:
        needles = [self._fold(self._meant(needle)) for needle in needles]
        if self.ignore_characters and not all(needles):
            raise LlmgateError("has a text of nothing but `ignore_characters`")
        negate, read = self.negate, self._reader()

        def ask(view: View) -> bool:
            text = read(view)
            for needle in needles:
                if needle in text:
                    return True
            # Without a backslash, every decoded string is already part of the text.
            if negate and "\\" in text:
                return any(n in part for part in map(self._fold, view.decoded()) for n in needles)
            return False

        return ask

    def _reason(self, view: View, value: Any) -> str:
        """Names the needles that made it fail."""
        needles = [value] if isinstance(value, str) else value
        guilty = [n for n in needles if self._any_of([n])(view) == self.negate]
        named = show(guilty[0] if len(guilty) == 1 else guilty)
        return f"{view.name} {'contains' if self.negate else 'lacks'} {named}: {view.quoted()}"


class Contains(PhraseSearch, frozen=True, kw_only=True, tag="contains"):
    """The text contains `value`.

    Args:
        value: The text to look for.

    Example:
        >>> check = lg.checks.Contains(value="as an AI", ignore_case=True, negate=True)
        >>> lg.assert_passes("It ships today.", check)
        >>> lg.assert_passes("As an AI, I cannot say.", check)
        Traceback (most recent call last):
        AssertionError: contains: output contains "as an AI": "As an AI, I cannot say."
    """

    value: Word | UnsetType = UNSET


class ContainsAny(PhraseSearch, frozen=True, kw_only=True, tag="contains-any"):
    """The text contains at least one item of `value`.

    Args:
        value: The texts to look for.

    Example:
        >>> check = lg.checks.ContainsAny(value=["sorry", "apologise"])
        >>> lg.assert_passes("We are sorry.", check)
        >>> lg.assert_passes("Too bad.", check)
        Traceback (most recent call last):
        AssertionError: contains-any: output lacks ["sorry","apologise"]: "Too bad."
    """

    value: Phrases | UnsetType = UNSET


class ContainsAll(PhraseSearch, frozen=True, kw_only=True, tag="contains-all"):
    """The text contains every item of `value`.

    Args:
        value: The texts to look for.

    Example:
        >>> check = lg.checks.ContainsAll(value=["order", "refund"])
        >>> lg.assert_passes("Your order gets a refund.", check)
        >>> lg.assert_passes("Your order is late.", check)
        Traceback (most recent call last):
        AssertionError: contains-all: output lacks "refund": "Your order is late."
    """

    value: Phrases | UnsetType = UNSET

    def _ask(self, value: list[str]) -> Ask:
        asks = [self._any_of([needle]) for needle in value]
        return lambda view: all(ask(view) for ask in asks)

    def _parts(self, value: list[str]) -> list[list[str]]:
        return [[needle] for needle in value]


class Regex(Search, frozen=True, kw_only=True, tag="regex"):
    """The regular expression `value` matches somewhere in the text.

    Args:
        value: The pattern. Use `^` and `$` to match the whole text.

    Example:
        >>> check = lg.checks.Regex(value="#[0-9]{4}")
        >>> lg.assert_passes("Order #1042 is sent.", check)
        >>> lg.assert_passes("It is sent.", check)
        Traceback (most recent call last):
        AssertionError: regex: output does not match /#[0-9]{4}/: "It is sent."
    """

    value: Word | UnsetType = UNSET

    def _ask(self, value: str) -> Ask:
        pattern = composed(self._meant(value)) if self.normalize_unicode else self._meant(value)
        search = searcher(f"(?i){pattern}" if self.ignore_case else pattern)
        if not self.negate:
            read = View.read if self.normalize_unicode else View.read_as_written
            return lambda view: search(read(view))

        def ask(view: View) -> bool:
            # As written too, for a pattern that looks for a loose accent.
            texts = view.decoded()
            if self.normalize_unicode:
                texts = [*texts, *map(composed, texts)]
            return any(map(search, dict.fromkeys(texts)))

        return ask

    def _reason(self, view: View, value: str) -> str:
        return f"{view.name} {'matches' if self.negate else 'does not match'} /{value}/: {view.quoted()}"


class StartsWith(TextCheck, frozen=True, kw_only=True, tag="starts-with"):
    """The text starts with `value`.

    Args:
        value: The text that it must start with.

    Example:
        >>> check = lg.checks.StartsWith(value="Dear")
        >>> lg.assert_passes("Dear Ada,", check)
        >>> lg.assert_passes("Hey!", check)
        Traceback (most recent call last):
        AssertionError: starts-with: output does not start with "Dear": "Hey!"
    """

    value: Word | UnsetType = UNSET

    def _ask(self, value: str) -> Ask:
        start, read = self._fold(value), self._reader()
        return lambda view: read(view).startswith(start)

    def _reason(self, view: View, value: str) -> str:
        return f"{view.name} {'starts' if self.negate else 'does not start'} with {show(value)}: {view.quoted()}"


class EndsWith(TextCheck, frozen=True, kw_only=True, tag="ends-with"):
    """The text ends with `value`.

    Args:
        value: The text that it must end with.

    Example:
        >>> check = lg.checks.EndsWith(value="?")
        >>> lg.assert_passes("Anything else?", check)
        >>> lg.assert_passes("Bye.", check)
        Traceback (most recent call last):
        AssertionError: ends-with: output does not end with "?": "Bye."
    """

    value: Word | UnsetType = UNSET

    def _ask(self, value: str) -> Ask:
        end, read = self._fold(value), self._reader()
        return lambda view: read(view).endswith(end)

    def _reason(self, view: View, value: str) -> str:
        return f"{view.name} {'ends' if self.negate else 'does not end'} with {show(value)}: {view.quoted()}"


class WholeValue(TextCheck, frozen=True, kw_only=True):
    """Compares with whole values: text as text, and JSON as JSON."""

    def _among(self, options: list[Any]) -> Ask:
        fold, read = self._fold, self._reader()
        normal = _composed if self.normalize_unicode else lambda value: value
        # A table's cells have no types, so one that spells 3 stands for the number as well.
        untyped = self.value_from is not None
        spelt = {fold(as_text(option)) for option in options}
        texts = {
            fold(as_text(o)) for o in options if isinstance(o, str) or (untyped and o is not None)
        }
        values = [spelt_json(o) if untyped else _respelt(o) for o in options]
        values = [normal(value) for value in values if not isinstance(value, str)]
        nested = [value for value in values if isinstance(value, dict | list)]

        def ask(view: View) -> bool:
            if view.selected:
                if view.text is not None:
                    return read(view) in texts
                return any(same(normal(view.value), value) for value in values)
            if read(view) in spelt:
                return True
            try:
                return any(same(normal(view.parsed()), value) for value in nested)
            except NotJson:
                return False

        return ask


class Equals(WholeValue, frozen=True, kw_only=True, tag="equals"):
    """It equals `value`: text exactly, and an object or a list as JSON.

    Args:
        value: A text, or any JSON value.

    Example:
        >>> check = lg.checks.Equals(path="$.status", value="sent")
        >>> lg.assert_passes({"status": "sent"}, check)
        >>> lg.assert_passes({"status": "lost"}, check)
        Traceback (most recent call last):
        AssertionError: equals: $.status is "lost", not "sent"
    """

    value: Any = UNSET

    def _ask(self, value: Any) -> Ask:
        return self._among([_plain(value)])

    def _reason(self, view: View, value: Any) -> str:
        problem = "which is forbidden" if self.negate else f"not {show(value)}"
        return f"{view.name} is {view.quoted()}, {problem}"


class OneOf(WholeValue, frozen=True, kw_only=True, tag="one-of"):
    """It equals one item of `value`.

    Args:
        value: The texts or JSON values that are allowed.

    Example:
        >>> check = lg.checks.OneOf(value=["billing", "shipping"])
        >>> lg.assert_passes("billing", check)
        >>> lg.assert_passes("other", check)
        Traceback (most recent call last):
        AssertionError: one-of: output is "other", not one of ["billing","shipping"]
    """

    value: Annotated[list[Any], Meta(min_length=1)] | UnsetType = UNSET

    def _ask(self, value: list[Any]) -> Ask:
        return self._among(_plain(value))

    def _reason(self, view: View, value: list[Any]) -> str:
        problem = "which is forbidden" if self.negate else f"not one of {show(value)}"
        return f"{view.name} is {view.quoted()}, {problem}"


def _composed(value: Any) -> Any:
    if isinstance(value, dict):
        return {composed(key): _composed(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_composed, value))
    return composed(value) if isinstance(value, str) else value


def _respelt(option: Any) -> Any:
    """`9.90` and `True` stay text in a gate file, yet under a path they must also find 9.9 and true."""
    if not isinstance(option, str) or option in ("", "~"):
        return option
    value = Node("", 0, option, plain=True).json()
    return option if as_text(value) == option else value


def _plain(value: Any) -> Any:
    """A Python value as a gate file would hold it, with tuples as lists."""
    try:
        return value if isinstance(value, str) else parse(as_text(value))
    except TypeError as error:
        raise LlmgateError(f"is not JSON: {error}") from None
