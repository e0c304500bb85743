"""What a span was asked, answered and retrieved, by OpenInference's or OpenTelemetry GenAI's names."""

from typing import Any, Literal

from ...cases.conversation import (
    Call,
    Text,
    Turn,
    UnknownShape,
    chat_list_or_text,
    chat_messages,
    read,
    read_if_possible,
    role_named,
)
from ...common.jsontext import as_text
from .cells import REDACTED, at, each
from .records import Record
from .spans import Span

_MODEL_CALLS = ("llm", "chat", "generate_content", "text_completion", "")


def said(attributes: Record, side: Literal["input", "output"]) -> Any:
    """Text, or chat messages where there is more than one text. None if it is not there."""
    if genai := each(attributes, f"gen_ai.{side}.messages"):
        # Each message of an output is another choice of the model's.
        messages = genai if side == "input" else genai[:1]
        try:
            conversation = read(messages)
        except UnknownShape:
            conversation = None
        if conversation is None or conversation.failure:
            return messages  # As they are, for a check to call unreadable.
        turns = conversation.turns
    else:
        turns = [_openinference(one) for one in each(attributes, f"llm.{side}_messages")]
    if not turns:
        value = at(attributes, f"{side}.value")
        return chat_list_or_text(value) if isinstance(value, str) else value
    last = turns[-1]
    if last.text == REDACTED:
        return REDACTED
    if len(turns) == 1 and not last.calls and not last.results and last.refusal is None:
        return last.text if any(isinstance(part, Text) for part in last.parts) else None
    return chat_messages(turns)


def tool_calls(spans: list[Span]) -> list[Record]:
    """Each call that a model asked for or a tool ran, in order, with its result if it was run."""
    calls: list[Record] = []
    waiting: list[Record] = []
    for span in spans:
        if span.kind in ("tool", "execute_tool"):
            ran = _tool_run(span)
            # The model's own words for the arguments are the surer ones.
            if asked := next((call for call in waiting if call["name"] == ran["name"]), None):
                waiting = [call for call in waiting if call is not asked]
                asked["result"] = ran["result"]
            else:
                calls.append(ran)
        elif span.kind in _MODEL_CALLS and (
            answer := read_if_possible(said(span.attributes, "output"))
        ):
            new = [{"name": call.name, "arguments": call.written} for call in answer.calls]
            calls += new
            waiting += new
    return calls


def _tool_run(span: Span) -> Record:
    def first(*paths: str) -> Any:
        cells = (at(span.attributes, path) for path in paths)
        return next((cell for cell in cells if cell is not None), None)

    return {
        "name": first("tool.name", "gen_ai.tool.name") or span.name.removeprefix("execute_tool "),
        "arguments": first("gen_ai.tool.call.arguments", "input.value", "tool_arguments"),
        "result": first("gen_ai.tool.call.result", "output.value", "tool_response"),
    }


def documents(attributes: Record, path: str) -> list[tuple[str | None, str | None]]:
    """Each document's id and text. Either may be missing."""

    def part(document: Any, *paths: str) -> str | None:
        cells = (at(document, path) for path in paths)
        return next((as_text(cell) for cell in cells if cell not in (None, "", REDACTED)), None)

    return [
        (part(one, "document.id", "id"), part(one, "document.content", "content", "text"))
        for one in each(attributes, path)
    ]


def _openinference(item: Any) -> Turn:
    blocks = [at(block, "message_content.text") for block in each(item, "message.contents")]
    content = at(item, "message.content")
    texts = blocks if content is None else [content]
    turn = Turn(role_named(at(item, "message.role") or "assistant"))
    turn.parts += [Text(as_text(text)) for text in texts if text is not None]
    for call in each(item, "message.tool_calls"):
        keys = ("function.name", "function.arguments", "id")
        turn.parts.append(Call(*(at(call, f"tool_call.{key}") for key in keys)))
    if legacy := at(item, "message.function_call_name"):
        turn.parts.append(Call(legacy, at(item, "message.function_call_arguments_json")))
    return turn
