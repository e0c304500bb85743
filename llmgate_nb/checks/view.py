"""What a check looks at: a cell of a case, or a value selected from it."""

from typing import Any

from ..cases.case import Case
from ..cases.messages import is_conversation, last_text
from ..common.errors import LlmgateError
from ..common.jsontext import NotJson, as_text, parse, show, strings

_UNPARSED: Any = object()


class Unreadable(LlmgateError):
    """The check cannot say yes or no, so the case fails whether it is negated or not."""


class View:
    """One value, under the name that reasons give it. All checks share it, and so its one parse."""

    __slots__ = ("_parsed", "case", "name", "selected", "text", "value")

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

    def quoted(self) -> str:
        return show(self.value if self.text is None else self.text)
