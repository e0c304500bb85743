"""Conversations, in OpenAI's and Anthropic's shapes."""

from contextlib import suppress
from typing import Any

from ..common.errors import LlmgateError
from ..common.jsontext import as_text, parse

_SPEAKERS = ("system", "developer", "user", "assistant", "tool", "function")


def is_conversation(cell: Any) -> bool:
    """A list of messages, perhaps with items such as function calls between them."""
    return (
        isinstance(cell, list)
        and all(
            isinstance(m, dict) and (m["role"] in _SPEAKERS if "role" in m else "type" in m)
            for m in cell
        )
        and any("role" in m and ("content" in m or "tool_calls" in m) for m in cell)
    )


def from_text(cell: str) -> Any:
    """A table's cell: the conversation that it holds as JSON, or else its text."""
    if cell.startswith("[") and '"role"' in cell:
        with suppress(LlmgateError):
            if is_conversation(messages := parse(cell)):
                return messages
    return cell


def last_text(messages: list[dict[str, Any]], speaker: str) -> str | None:
    """What `speaker` said last: "" for a turn of tool calls alone, None if there is nothing."""
    for message in reversed(messages):
        if message.get("role") == speaker:
            if all(
                message.get(key) is None
                for key in ("content", "refusal", "tool_calls", "function_call")
            ):
                return None
            return "".join(_words(block) or "" for block in _blocks(message))
    return None


def transcript(cell: Any) -> str:
    """Any cell as text for a judge or a person; a conversation keeps its tool calls."""
    if not is_conversation(cell):
        return as_text(cell)
    return "\n".join(
        f"{message.get('role') or message['type']}: {_words(part) or as_text(part)}"
        for message in cell
        for part in [*_blocks(message), *(message.get("tool_calls") or ())] or [message]
    )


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
