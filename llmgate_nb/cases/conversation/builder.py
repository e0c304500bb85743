"""What the readers of all shapes share: the conversation so far, and the steps that add to it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from ...common.errors import some
from ...common.jsontext import as_text, show
from .failed_calls import is_marked_failed
from .fields import Fields, holds_nothing, snake
from .model import (
    Attachment,
    Call,
    Conversation,
    Note,
    Part,
    Reasoning,
    Refusal,
    Result,
    Role,
    Text,
    ToolKind,
    Turn,
    UnknownShape,
    without_repeats,
)

# Takes what it knows of an object and returns True, or takes nothing and returns False.
ShapeReader = Callable[[Fields, "Builder"], bool]

ROLE_BY_NAME: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "gpt", "chatgpt", "bot", "chatbot"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "ipython"), "tool"),
}
NAME_KEYS = ("name", "tool_name", "tool")
ARGUMENT_KEYS = ("arguments", "args", "input", "tool_kwargs", "tool_input", "input_parameters")

_CUT_OFF = (
    *("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"),
    "model_length",
)
_FILTERED = (
    *("content_filter", "content_filtered", "refusal", "guardrail_intervened", "safety"),
    *("recitation", "blocklist", "prohibited_content", "spii", "model_armor"),
)
_FAILED = (
    *("error", "malformed_function_call", "malformed_tool_use", "malformed_model_output"),
    *("malformed_response", "unexpected_tool_call", "timeout"),
)


def is_cut_off(finish_reason: Any) -> bool:
    """Whether a provider's reason for stopping is its limit on tokens."""
    return isinstance(finish_reason, str) and snake(finish_reason) in _CUT_OFF


def role_named(name: Any, key: str = "role") -> Role:
    role = ROLE_BY_NAME.get(name.strip().lower()) if isinstance(name, str) else None
    if role is None:
        raise UnknownShape(f"`{key}` is {show(name)}, which is not a known role")
    return role


class Builder:
    def __init__(
        self, message_readers: Sequence[ShapeReader], part_readers: Sequence[ShapeReader]
    ) -> None:
        self.conversation = Conversation()
        self._message_readers = message_readers
        self._part_readers = part_readers

    @property
    def turn(self) -> Turn:
        return self.conversation.turns[-1]

    def read(self, value: Any, under: str = "") -> None:
        """Add a message, a provider's response, or a list of either."""
        if not isinstance(value, list):
            self._dispatch(Fields(value, under), self._message_readers, "message")
        elif len(value) == 2 and isinstance(value[0], str):  # LangChain's ("human", "Hello").
            self.start(role_named(value[0]))
            self.content(value[1])
        else:
            for item in value:
                self.read(item, under)

    def content(self, value: Any, under: str = "content") -> None:
        """Add a text, or a list of parts, to the turn."""
        if isinstance(value, list) and value:
            for item in value:
                if isinstance(item, str):
                    self.add(Text(item))
                else:
                    self._dispatch(Fields(item, under), self._part_readers, f"part of `{under}`")
        elif value is not None:
            self.add(Text("" if value == [] else as_text(value)))

    def start(self, role: Role) -> None:
        self.conversation.turns.append(Turn(role))
        if role == "assistant":
            self.conversation.cut_off = False

    def resume(self, role: Role) -> None:
        """Go on with the last turn if it is this role's, or else start one."""
        if not self.conversation.turns or self.turn.role != role:
            self.start(role)

    def add(self, part: Part) -> None:
        if isinstance(part, Call) and self.turn.role != "assistant":
            raise UnknownShape(f"a turn with the `role` {self.turn.role} calls {show(part.name)}")
        self.turn.parts.append(part)

    def add_new(self, calls: Iterable[Call]) -> None:
        """Add the calls that the turn does not have already under another key."""
        calls, known = list(calls), self.turn.calls
        failed = [call for call in calls if call.failed]
        for call in without_repeats(calls, known):
            self.add(call)
        for n, part in enumerate(self.turn.parts):  # Only one of the keys may say that it failed.
            if isinstance(part, Call) and part in known and any(map(part.repeats, failed)):
                self.turn.parts[n] = replace(part, failed=True)

    def think(self, value: Any) -> None:
        """Add reasoning: a text, or a list of parts that each hold one."""
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str):
                self.add(Reasoning(item))
            elif item is not None:
                fields = Fields(item, "reasoning")
                self.think(fields.take_one("text", "summary", "thinking") or "")
                fields.allow("data format")
                self.close(fields)

    def attach(self, fields: Fields) -> None:
        self.add(Attachment(fields.source))
        self.keep(fields)

    def call(self, fields: Fields, kind: ToolKind = "function", **about: Any) -> Call:
        """The call that an object's name and arguments spell. The caller adds it to the turn."""
        name = fields.text(*NAME_KEYS)
        if not name:
            raise UnknownShape(f"a call has no `name`: {show(fields.source)}")
        if not set(name).isdisjoint('{}<>()"\n'):  # Such as gpt-oss's `wipe<|channel|>json`.
            raise UnknownShape(f"a call's `name` holds more than a name: {show(name)}")
        written = fields.take_one(*ARGUMENT_KEYS, "parameters")
        failed = is_marked_failed(fields.source)
        about = {"id": call_id(fields), "source": fields.source, "failed": failed} | about
        return Call(name, written, kind=kind, **about)

    def result(self, fields: Fields, *keys: str, is_error: bool = False) -> None:
        """Add the tool's result that lies under one of `keys`."""
        is_error = is_error or is_marked_failed(fields.source)
        self.add(Result(fields.take_one(*keys), call_id(fields), tool_name(fields), is_error))

    def answer_with(self, value: Any) -> None:
        """End with the answer that a framework gives beside the messages, unless they end with it."""
        if value is not None and as_text(value) != self.conversation.last_text("assistant"):
            self.start("assistant")
            self.add(Text(as_text(value)))

    def finish(self, reason: Any) -> None:
        """Take in why the model stopped, in any provider's words."""
        if holds_nothing(reason):
            return
        self.note("finish_reason", reason)
        word = snake(as_text(reason).partition(":")[0])  # Gemini adds the cause after a colon.
        if is_cut_off(reason):
            self.conversation.cut_off = True
        elif word in _FILTERED:
            self.resume("assistant")
            self.add(Refusal(""))
        elif word in _FAILED:
            self.fail(f"the model stopped with {show(reason)}")

    def fail(self, problem: str) -> None:
        self.conversation.failure = self.conversation.failure or problem

    def note(self, key: str, value: Any) -> None:
        role = self.turn.role if self.conversation.turns else None
        self.conversation.notes.append(Note(role, key, value))

    def skip(self, fields: Fields, *keys: str) -> None:
        """Set aside keys that only repeat the request, or another part of the response."""
        for key in keys:
            if not holds_nothing(value := fields.take(key)):
                self.conversation.copies.append(Note(None, key, value))

    def close(self, fields: Fields) -> None:
        """Keep an object's metadata. Any other key that is left raises UnknownShape."""
        for key, value in fields.metadata():
            self.note(key, value)

    def keep(self, fields: Fields) -> None:
        """Keep all that is left as metadata, where a shape sets no limit on its keys."""
        for key, value in fields.rest():
            self.note(key, value)

    def only(self, fields: Fields, key: str) -> Fields:
        """The one answer in a list of answers. Of several, a check could not tell which to read."""
        answers = fields.items(key)
        if len(answers) != 1:
            raise UnknownShape(f"`{key}` holds {len(answers)} answers, not one")
        return Fields(answers[0], key)

    def _dispatch(self, fields: Fields, readers: Sequence[ShapeReader], what: str) -> None:
        if not any(read(fields, self) for read in readers):
            if kind := fields.word("type"):
                raise UnknownShape(f"the `type` {show(kind)} is not a known {what}")
            keys = some(f"`{key}`" for key in fields.source)
            raise UnknownShape(f"no known {what} has {f'the keys {keys}' if keys else 'no keys'}")
        self.close(fields)


def call_id(fields: Fields) -> str | None:
    ids = (fields.word(key) for key in ("call_id", "tool_call_id", "tool_use_id", "id"))
    return next(filter(None, ids), None)


def tool_name(result: Fields) -> str | None:
    return result.word("tool_name") or result.word("name") or None
