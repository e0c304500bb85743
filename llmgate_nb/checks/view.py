"""What a check looks at: a cell of a case, or a value selected from it."""

import re
from contextlib import suppress
from typing import Any

from ..cases.case import Case
from ..cases.messages import is_conversation, last_text
from ..cases.tool_calls import Call, NotCalls, calls, calls_in_text
from ..common.errors import LlmgateError
from ..common.jsontext import NotJson, as_text, leaves, parse, show, strings
from .language import is_unspaced

_UNPARSED: Any = object()
_JSON_START = re.compile(r'\s*+(?:\{\s*+["}]|\[\s*+["\[{])')
_FENCE = re.compile(
    r"\s*+```(?:[A-Za-z][\w+-]{0,14}+(?=[ \t]*+[\r\n{\[]))?[ \t]*+\r?\n?(.*?)\r?\n?```\s*+",
    re.DOTALL,
)


class Unreadable(LlmgateError):
    """The check cannot say yes or no, so the case fails whether it is negated or not."""


class View:
    """One value, under the name that reasons give it. All checks share it, and so its one parse."""

    __slots__ = ("_parsed", "case", "name", "remark", "selected", "text", "value")

    remark: str  # The reason that a function last gave.

    def __init__(self, case: Case, name: str, value: Any, *, selected: bool = False) -> None:
        self.case = case
        self.name = name
        self.value = value
        self.selected = selected
        self._parsed: Any = _UNPARSED
        self.text: str | None
        if isinstance(value, str):
            self.text = value
        elif selected:
            self.text = None
        elif is_conversation(value):
            self.text = last_text(value, "user" if name == "input" else "assistant")
        else:
            self.text = as_text(value)

    def read(self) -> str:
        if self.text is None:
            if self.selected:
                raise Unreadable(f"{self.name} is {show(self.value)}, not text")
            raise Unreadable(f"{self.name} is a conversation that lacks the message to check")
        return self.text

    def parsed(self) -> Any:
        """The text as JSON; raises NotJson."""
        if self._parsed is _UNPARSED:
            try:
                self._parsed = parse(self.read())
            except NotJson as error:
                self._parsed = NotJson(f"{self.name} is not JSON ({error}): {show(self.text)}")
        if isinstance(self._parsed, NotJson):
            raise NotJson(*self._parsed.args)
        return self._parsed

    def json(self) -> Any:
        """A selected value as it is, and a whole cell parsed; raises NotJson."""
        return self.value if self.selected else self.parsed()

    def decoded(self) -> list[str]:
        """The text and, if it is a whole cell of JSON, each string in it without its escapes."""
        text = self.read()
        try:
            return [text] if self.selected else [text, *strings(self.parsed())]
        except NotJson:
            return [text]

    def opens_json(self) -> bool:
        """Whether the text starts as a JSON object or list does, whole or not."""
        return bool(_JSON_START.match(self.read()))

    def prose(self) -> str:
        """What a person would read: of JSON, its values, and of tool calls alone, their arguments."""
        text = self.read()
        if not (text and is_conversation(self.value)) and (made := self.seen_calls()):
            return "\n".join(leaf for call in made for leaf in leaves(_arguments(call)))
        if not self.selected and self.opens_json():
            with suppress(NotJson):
                return "\n".join(leaves(self.parsed()))
        return text

    def spaced(self, text: str) -> str:
        """`text`, if its words and sentences can be told apart."""
        if is_unspaced(text):
            raise Unreadable(
                f"{self.name} is in a script such as Thai that does not mark its words or "
                "sentences, so this check does not apply; use `length`"
            )
        return text

    def calls(self) -> list[Call]:
        """Plain text makes none. Any other shape is unreadable, as it might hide one."""
        try:
            if not isinstance(self.value, str):
                return calls(self.value)
            return calls(self.parsed()) if self.opens_json() else calls_in_text(self.value)
        except NotJson as error:
            raise Unreadable(str(error)) from None
        except NotCalls as error:
            raise Unreadable(
                f"{self.name} holds {error}, which is no message or tool call in OpenAI's or Anthropic's shape"
            ) from None

    def seen_calls(self) -> list[Call]:
        try:
            return self.calls()
        except Unreadable:
            return []

    def unfenced(self) -> "View":
        """What is inside, if the whole text is one Markdown code fence."""
        fence = _FENCE.fullmatch(self.text or "")
        return View(self.case, self.name, fence[1]) if fence and "\n```" not in fence[1] else self

    def quoted(self) -> str:
        return show(self.value if self.text is None else self.text)


def _arguments(call: Call) -> Any:
    try:
        return call.arguments()
    except NotJson:
        return call.holder[call.key]
