"""What stored gates and judgements took a conversation to be: a list of chat messages.

Two things rest on that and must not change. A `path` into such a list starts at the JSON of the
last answer, and stored judgements answer the transcript that is written here.
"""

from contextlib import suppress
from typing import Any

from ...common.errors import LlmgateError
from ...common.jsontext import as_text, parse

_SPEAKERS = ("system", "developer", "user", "assistant", "tool", "function")


def is_chat_list(cell: Any) -> bool:
    """A list of OpenAI's or Anthropic's messages, perhaps with items such as calls between them."""
    return (
        isinstance(cell, list)
        and all(
            isinstance(m, dict) and (m["role"] in _SPEAKERS if "role" in m else "type" in m)
            for m in cell
        )
        and any("role" in m and ("content" in m or "tool_calls" in m) for m in cell)
    )


def chat_list_or_text(cell: str) -> Any:
    """A table's cell: the list of chat messages that it holds as JSON, or else its text."""
    if cell.startswith("[") and '"role"' in cell:
        with suppress(LlmgateError):
            if is_chat_list(messages := parse(cell)):
                return messages
    return cell


def stored_transcript(cell: Any) -> str:
    """The text that stood for this cell in the prompt of a judgement stored under its plain key."""
    if not is_chat_list(cell):
        return as_text(cell)
    return "\n".join(
        f"{message.get('role') or message['type']}: {_words(part) or as_text(part)}"
        for message in cell
        for part in [*_blocks(message), *_calls(message)] or [message]
    )


def _calls(message: dict[str, Any]) -> list[Any]:
    calls = message.get("tool_calls")
    return calls if isinstance(calls, list) else []


def _blocks(message: dict[str, Any]) -> list[Any]:
    content = message.get("content")
    if content is None:
        content = message.get("refusal")
    if content is None or content == "":
        return []
    return content if isinstance(content, list) else [as_text(content)]


def _words(block: Any) -> str | None:
    if isinstance(block, dict):
        block = block.get("text", block.get("refusal"))
    return block if isinstance(block, str) else None


def last_content(messages: list[dict[str, Any]]) -> Any:
    """The `content` of the assistant's last message, whatever other keys the messages have."""
    return next(
        (m.get("content") for m in reversed(messages) if m.get("role") == "assistant"), None
    )
