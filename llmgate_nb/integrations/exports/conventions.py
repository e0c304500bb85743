"""What a span was asked, answered and retrieved, by OpenInference's or OpenTelemetry GenAI's names."""

from typing import Any, Literal

from ...cases.messages import from_text
from ...common.jsontext import as_text
from .cells import REDACTED, at, each
from .records import Record


def said(attributes: Record, side: Literal["input", "output"]) -> Any:
    """Text, or messages in OpenAI's shape where there is more than one text. None if it is not there."""
    if genai := each(attributes, f"gen_ai.{side}.messages"):
        # Each message of an output is another choice of the model's.
        messages = [m for one in (genai if side == "input" else genai[:1]) for m in _genai(one)]
    else:
        messages = [_openinference(one) for one in each(attributes, f"llm.{side}_messages")]
    if not messages:
        value = at(attributes, f"{side}.value")
        return from_text(value) if isinstance(value, str) else value
    if len(messages) == 1 and "tool_calls" not in messages[0]:
        return messages[0]["content"]
    return REDACTED if messages[-1]["content"] == REDACTED else messages


def documents(attributes: Record, path: str) -> list[tuple[str | None, str | None]]:
    """Each document's id and text. Either may be missing."""

    def part(document: Any, *paths: str) -> str | None:
        cells = (at(document, path) for path in paths)
        return next((as_text(cell) for cell in cells if cell not in (None, "", REDACTED)), None)

    return [
        (part(one, "document.id", "id"), part(one, "document.content", "content", "text"))
        for one in each(attributes, path)
    ]


def _openinference(item: Any) -> Record:
    blocks = [at(block, "message_content.text") for block in each(item, "message.contents")]
    content = at(item, "message.content")
    return _message(
        at(item, "message.role"),
        blocks if content is None else [content],
        [
            [at(call, f"tool_call.{key}") for key in ("id", "function.name", "function.arguments")]
            for call in each(item, "message.tool_calls")
        ],
    )


def _genai(item: Any) -> list[Record]:
    def parts(kind: str) -> list[Any]:
        return [part for part in each(item, "parts") if at(part, "type") == kind]

    if results := parts("tool_call_response"):
        return [_message("tool", [at(part, "response")], []) for part in results]
    texts = [at(part, "content") for part in parts("text")] or [at(item, "content")]
    calls = [[at(part, key) for key in ("id", "name", "arguments")] for part in parts("tool_call")]
    return [_message(at(item, "role"), texts, calls)]


def _message(role: Any, texts: list[Any], calls: list[list[Any]]) -> Record:
    given = [as_text(text) for text in texts if text is not None]
    speaker = {"model": "assistant", "ai": "assistant", "human": "user"}.get(role, role)
    message: Record = {"role": speaker or "assistant", "content": "".join(given) if given else None}
    if calls:
        message["tool_calls"] = [
            {
                "id": id,
                "type": "function",
                "function": {"name": name, "arguments": as_text(arguments or {})},
            }
            for id, name, arguments in calls
        ]
    return message
