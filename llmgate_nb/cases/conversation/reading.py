"""From a cell of a case to its conversation."""

import re
from contextlib import suppress
from typing import Any

from ...common.errors import LlmgateError
from ...common.jsontext import NotJson, parse, parse_python, show
from .builder import Builder
from .model import Conversation, UnknownShape
from .recognise import MENTIONS_A_ROLE, PRINTED_OBJECT, is_part_list, looks_like_messages
from .shapes import MESSAGE_READERS, PART_READERS, responses, vercel_stream

_OPENERS = ("{", "[", '"')
_PYTHON_START = re.compile(r"[\s\[{(]++'")
_FAILURE_WORDS = ("error", "status", "custom_id", "malformed", "MALFORMED", "UNEXPECTED")
_QUOTED_FAILURE_WORD = re.compile(rf"""["'](?!error[^"'])(?:{"|".join(_FAILURE_WORDS)})""")


def read(cell: Any) -> Conversation | None:
    """The conversation in a cell, which may hold it as data or as text.

    Returns None for ordinary text and for an app's own JSON. Raises UnknownShape for a value that
    looks like messages but cannot be read whole.
    """
    value = spelt_value(cell) if isinstance(cell, str) else cell
    if isinstance(value, str) or not looks_like_messages(value):
        return None
    out = builder()
    if vercel_stream.is_stream(value):
        vercel_stream.read(value, out)
    elif _is_content(value):
        out.start("assistant")
        out.content(value if isinstance(value, list) else [value])
    else:
        out.read(value)
    return out.conversation


def read_messages(value: Any) -> Conversation:
    """For a value that must be messages or a provider's response. Raises UnknownShape."""
    out = builder()
    out.read(value)
    return out.conversation


def read_if_possible(cell: Any) -> Conversation | None:
    """As `read`, for code that shows or passes on a cell, and can fall back on its raw value."""
    try:
        return read(cell)
    except LlmgateError:
        return None


def looks_like_conversation(cell: Any) -> bool:
    """Whether checks take the cell for messages, whether or not they can then read it."""
    try:
        return read(cell) is not None
    except UnknownShape:
        return True


def read_reply(message: dict[str, Any], finish_reason: Any) -> tuple[Conversation, dict[str, Any]]:
    """A chat endpoint's message: what it says, and its calls under their own keys, unread.

    Servers add keys of their own, and a reply that was paid for must not be lost over one.
    """
    out = builder()
    out.read({"role": "assistant"} | {key: message.get(key) for key in ("content", "refusal")})
    out.finish(finish_reason)
    calls = {key: message[key] for key in ("tool_calls", "function_call") if message.get(key)}
    return out.conversation, calls


def failure(output: Any) -> str | None:
    """The provider's error, if an output is one in place of an answer."""
    # Each case is asked this, so text is parsed only if it has a word that such a response has.
    if isinstance(output, str):
        if not (output.startswith("{") and _has_failure_word(output)):
            return None
    elif not isinstance(output, dict):
        return None
    conversation = read_if_possible(output)
    return conversation.failure if conversation else None


def _has_failure_word(text: str) -> bool:
    for word in _FAILURE_WORDS:
        if word in text:  # Several times as quick as the pattern.
            return bool(_QUOTED_FAILURE_WORD.search(text))
    return False


def builder() -> Builder:
    return Builder(MESSAGE_READERS, PART_READERS)


def spelt_value(text: str) -> Any:
    """The value that a text spells as JSON, once or several times over, as Python prints it, or as a stream."""
    if not text.lstrip().startswith(_OPENERS):
        if chunks := vercel_stream.chunks_in(text):
            return chunks
        if PRINTED_OBJECT.match(text):
            raise _printed(text)
        return text
    try:
        value = parse(text)
    except LlmgateError as error:
        return _not_json(text, error)
    return spelt_value(value) if isinstance(value, str) else value


def _not_json(text: str, error: LlmgateError) -> Any:
    if PRINTED_OBJECT.match(text):
        raise _printed(text)
    if text.lstrip().startswith('"'):
        return text
    with suppress(NotJson):
        if _PYTHON_START.match(text) and looks_like_messages(value := parse_python(text)):
            return value
    if not MENTIONS_A_ROLE.search(text):
        return text
    raise UnknownShape(f"it is not whole JSON ({error})")


def _printed(text: str) -> UnknownShape:
    return UnknownShape(f"it is a printed object or a stream, {show(text, 60)}; record it as JSON")


def _is_content(value: Any) -> bool:
    """Parts with no message around them. Items of the Responses API stand on their own."""
    parts = value if isinstance(value, list) else [value]
    items = (*responses.CALL_TYPES, *responses.RESULT_TYPES)
    return is_part_list(parts) and not any(part.get("type") in items for part in parts)
