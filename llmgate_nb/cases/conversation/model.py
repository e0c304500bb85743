"""The one model of a conversation: turns, and the parts that a turn is made of."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from ...common.errors import LlmgateError
from ...common.jsontext import NotJson, parse, same
from .failed_calls import tells_of_failure

Role = Literal["system", "user", "assistant", "tool"]
# A function takes JSON arguments, a custom tool takes free text, and a provider runs a built-in.
ToolKind = Literal["function", "custom", "built-in"]

_VERSION = re.compile(r"(?:_call|_use|_preview|_\d{8}|_\d{4}_\d\d_\d\d)+\Z")


def name_fits(pattern: str, name: str) -> bool:
    """If `name` is a pattern too, whether `pattern` covers all that it does."""
    if "*" not in pattern:
        return pattern == name
    first, *middle, last = pattern.split("*")
    if not name.startswith(first):
        return False
    rest = name.removeprefix(first)
    for piece in filter(None, middle):
        _, found, rest = rest.partition(piece)
        if not found:
            return False
    return rest.endswith(last)


def names_overlap(one: str, other: str) -> bool:
    """Whether some name fits both patterns."""
    if "*" not in one or "*" not in other:
        return name_fits(one, other) or name_fits(other, one)
    start, longer_start = sorted((name.partition("*")[0] for name in (one, other)), key=len)
    end, longer_end = sorted((name.rpartition("*")[2] for name in (one, other)), key=len)
    return longer_start.startswith(start) and longer_end.endswith(end)


class UnknownShape(LlmgateError):
    """A value looks like messages or calls, but no reader accounts for all of it."""


class Text(Struct, frozen=True):
    text: str


class Reasoning(Struct, frozen=True):
    text: str


class Refusal(Struct, frozen=True):
    """`text` is empty where a content filter stopped the answer."""

    text: str


class Call(Struct, frozen=True):
    """A request to run a tool."""

    name: str
    written: Any = None  # The arguments as the model gave them, which may be JSON text.
    id: str | None = None
    kind: ToolKind = "function"
    server: str | None = None  # The MCP server or the namespace that holds the tool.
    aliases: tuple[str, ...] = ()
    source: Any = None  # The object that it was read from.
    needs_approval: bool = False  # If it is approved, the call itself follows.
    failed: bool = False  # The call itself says so. Usually its result does.

    def arguments(self) -> Any:
        """The arguments as data. Raises NotJson if a function's are not JSON."""
        if self.kind == "function" and isinstance(self.written, str):
            return parse(self.written) if self.written.strip() else {}
        return {} if self.written is None else self.written

    def readable_arguments(self) -> Any:
        """The arguments as data, or as they were written if they are broken."""
        try:
            return self.arguments()
        except NotJson:
            return self.written

    @property
    def needs_the_app(self) -> bool:
        """A provider runs a built-in tool, and pydantic-ai's `final_result` is only the answer."""
        return self.kind != "built-in" and not self.name.startswith("final_result")

    def goes_by(self, name: str) -> bool:
        """Whether `name` means this call's tool, as the call spells it or as it was declared."""
        if name == self.name or name in self.aliases:
            return True
        if self.server and name in (self.server, f"{self.server}.{self.name}"):
            return True
        return self.kind == "built-in" and unversioned(name) in (self.name, *self.aliases)

    def is_named(self, pattern: str) -> bool:
        """As `goes_by`, for a name that a check gives, in which `*` is a wildcard."""
        if "*" not in pattern:
            return self.goes_by(pattern)
        on_server = (self.server, f"{self.server}.{self.name}") if self.server else ()
        return any(name_fits(pattern, name) for name in (self.name, *self.aliases, *on_server))

    def repeats(self, other: "Call") -> bool:
        """Whether both are one call, which a framework keeps in two places."""
        if self.name != other.name:
            return False
        if self.kind != other.kind:
            return self.id == other.id
        return same(self.readable_arguments(), other.readable_arguments())


class Result(Struct, frozen=True):
    """What a tool gave back."""

    content: Any
    call_id: str | None = None
    tool: str | None = None  # Its name, which some providers give in place of an id.
    is_error: bool = False  # The provider marked it so.

    @property
    def failed(self) -> bool:
        return self.is_error or tells_of_failure(self.content)


class Attachment(Struct, frozen=True):
    """An image, a file or the like, which no check reads as the answer."""

    source: Any


Part = Text | Reasoning | Refusal | Call | Result | Attachment


class Turn(Struct):
    """One message."""

    role: Role
    parts: list[Part] = []

    @property
    def text(self) -> str | None:
        """What was said or refused: "" in a turn of calls alone, and None in a turn with nothing."""
        if not self.parts:
            return None
        return "".join(part.text for part in self.parts if isinstance(part, Text | Refusal))

    @property
    def reasoning(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, Reasoning))

    @property
    def refusal(self) -> str | None:
        """None unless the provider marked the turn as a refusal."""
        refusals = [part.text for part in self.parts if isinstance(part, Refusal)]
        return "".join(refusals) if refusals else None

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if isinstance(part, Call)]

    @property
    def results(self) -> list[Result]:
        return [part for part in self.parts if isinstance(part, Result)]

    @property
    def is_from_user(self) -> bool:
        """Some providers give the user's role to a turn of tool results alone."""
        return self.role == "user" and bool(self.text or not self.results)


class Note(NamedTuple):
    """Metadata, such as an id or token counts. It is kept to be searched for secrets and calls."""

    role: Role | None
    key: str
    value: Any


class Conversation(Struct):
    """A message, a list of messages or a provider's response."""

    turns: list[Turn] = []
    notes: list[Note] = []
    copies: list[Note] = []  # What a response repeats: its request's settings, or its own parts.
    listed_tools: list[Any] = []  # Definitions that an MCP server gave during the conversation.
    denied: list[str] = []  # The ids of calls that were not approved.
    cut_off: bool = False  # The provider stopped the last answer at its limit on tokens.
    failure: str | None = None  # The provider's error, where it gave one in place of an answer.

    def by(self, role: Role) -> list[Turn]:
        return [turn for turn in self.turns if turn.role == role]

    def last_text(self, role: Role) -> str | None:
        """The text of the role's last turn. A user's turn of tool results alone does not count."""
        turns = self.by(role)
        if role == "user":
            turns = [turn for turn in turns if turn.is_from_user]
        return turns[-1].text if turns else None

    @property
    def calls(self) -> list[Call]:
        return [call for turn in self.turns for call in turn.calls]

    def heard(self) -> Iterator[Any]:
        """All that the assistant was told, by people and by tools."""
        for turn in self.turns:
            yield from (result.content for result in turn.results)
            if turn.role != "assistant":
                yield turn.text
                yield from (part.source for part in turn.parts if isinstance(part, Attachment))


def unversioned(name: str) -> str:
    """`web_search`, of `web_search_call` or `web_search_preview_2025_03_11`."""
    return _VERSION.sub("", name)


def without_repeats(calls: Iterable[Call], known: Iterable[Call]) -> list[Call]:
    """The calls that are not among those known. Each known call stands for one at most."""
    left, new = list(known), []
    for call in calls:
        twin = next((n for n, other in enumerate(left) if call.repeats(other)), None)
        if twin is None:
            new.append(call)
        else:
            del left[twin]
    return new
