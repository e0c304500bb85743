"""What a span was asked, answered and retrieved, by OpenInference's or OpenTelemetry GenAI's names."""

from typing import Any, Literal

from ...cases.conversation import (
    Call,
    Text,
    Turn,
    UnknownShape,
    chat_list_or_text,
    chat_message,
    chat_messages,
    is_cut_off,
    looks_like_conversation,
    read,
    read_if_possible,
    role_named,
    without_repeats,
)
from ...common.jsontext import Row, as_text
from .nested_values import REDACTED, at, each, structure
from .span_formats import Span

_TOOL_RUNS = ("tool", "execute_tool")


def said(attributes: Row, side: Literal["input", "output"]) -> Any:
    """Text, or chat messages where there is more than one text. None if it is not there."""
    if genai := each(attributes, f"gen_ai.{side}.messages"):
        # Each message that one model call gives is another choice. An agent's are its turns.
        is_agent = at(attributes, "gen_ai.operation.name") == "invoke_agent"
        messages = genai if side == "input" or is_agent else genai[:1]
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


def model_messages(span: Span) -> list[Any]:
    """The messages that a span gives as its output, with their reasoning and all else."""
    if genai := each(span.attributes, "gen_ai.output.messages"):
        return genai if span.kind == "invoke_agent" else genai[:1]
    if each(span.attributes, "llm.output_messages") or span.kind == "llm":
        answer = said(span.attributes, "output")
        if isinstance(answer, list):
            return answer
        if answer not in (None, REDACTED):
            if looks_like_conversation(answer):
                return [structure(answer)]
            return [chat_message("assistant", as_text(answer))]
    return []


def was_cut_off(span: Span) -> bool:
    answer = read_if_possible(model_messages(span))
    reasons = (
        *each(span.attributes, "gen_ai.response.finish_reasons")[:1],
        at(span.attributes, "llm.finish_reason"),
    )
    return bool(answer and answer.cut_off) or any(map(is_cut_off, reasons))


def tool_calls(spans: list[Span]) -> list[Row]:
    """Each call that a model asked for or a tool ran, in order, with its result if it was run."""
    asked_for = _calls_asked_for(spans)
    calls: list[Row] = []
    waiting: list[Row] = []
    for span in spans:
        if span.kind in _TOOL_RUNS:
            ran = _tool_run(span)
            # The model's own words for the arguments are the surer ones.
            if asked := next((call for call in waiting if call["name"] == ran["name"]), None):
                waiting = [call for call in waiting if call is not asked]
                asked["result"] = ran["result"]
            else:
                calls.append(ran)
        else:
            new = [{"name": call.name, "arguments": call.written} for call in asked_for[span.id]]
            calls += new
            waiting += new
    return calls


def _calls_asked_for(spans: list[Span]) -> dict[str, list[Call]]:
    """By span. A framework's span repeats the calls of the SDK's span inside it, so those are left out."""
    parents = {span.id: span.parent for span in spans}
    calls = {}
    for span in spans:
        answer = read_if_possible(model_messages(span))
        calls[span.id] = answer.calls if answer else []
    for span in spans:
        above, seen = span.parent, {span.id}
        while calls[span.id] and above in calls and above not in seen:
            calls[above] = without_repeats(calls[above], calls[span.id])
            seen.add(above)
            above = parents[above]
    return calls


def _tool_run(span: Span) -> Row:
    def first(*paths: str) -> Any:
        cells = (at(span.attributes, path) for path in paths)
        return next((cell for cell in cells if cell is not None), None)

    return {
        "name": first("tool.name", "gen_ai.tool.name") or span.name.removeprefix("execute_tool "),
        "arguments": structure(
            first("gen_ai.tool.call.arguments", "input.value", "tool_arguments")
        ),
        "result": first("gen_ai.tool.call.result", "output.value", "tool_response"),
    }


def documents(attributes: Row, path: str) -> list[tuple[str | None, str | None]]:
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
    role = at(item, "message.role") or "assistant"
    # smolagents writes its calls and their results as text, under roles of its own.
    turn = Turn(role_named({"tool-call": "assistant", "tool-response": "tool"}.get(role, role)))
    turn.parts += [Text(as_text(text)) for text in texts if text is not None]
    for call in each(item, "message.tool_calls"):
        keys = ("function.name", "function.arguments", "id")
        turn.parts.append(Call(*(at(call, f"tool_call.{key}") for key in keys)))
    if legacy := at(item, "message.function_call_name"):
        turn.parts.append(Call(legacy, at(item, "message.function_call_arguments_json")))
    return turn
