"""Conversations, in OpenAI's and Anthropic's shapes."""

from typing import Any

from ..common.jsontext import as_text

_SPEAKERS = ("system", "developer", "user", "assistant", "tool", "function")


def is_conversation(cell: Any) -> bool:
    return (
        isinstance(cell, list)
        and bool(cell)
        and all(
            isinstance(message, dict)
            and message.get("role") in _SPEAKERS
            and ("content" in message or "tool_calls" in message)
            for message in cell
        )
    )


def last_text(messages: list[dict[str, Any]], speaker: str) -> str | None:
    """What `speaker` said last: "" for a turn of tool calls alone, None if they never spoke."""
    for message in reversed(messages):
        if message["role"] == speaker:
            return "".join(_words(block) or "" for block in _blocks(message))
    return None


def transcript(cell: Any) -> str:
    """Any cell as text for a judge or a person; a conversation keeps its tool calls."""
    if not is_conversation(cell):
        return as_text(cell)
    return "\n".join(
        f"{message['role']}: {_words(part) or as_text(part)}"
        for message in cell
        for part in [*_blocks(message), *(message.get("tool_calls") or ())]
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
