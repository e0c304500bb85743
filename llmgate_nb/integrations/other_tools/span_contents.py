"""What a span was asked, answered and retrieved, by OpenInference's or OpenTelemetry GenAI's names."""

from itertools import chain
from typing import Any, Literal

from msgspec.structs import replace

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
from .span_formats import TOOL_NAMES, Span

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
    waiting: dict[int, Call] = {}  # By position among the calls.
    for span in spans:
        if span.kind not in _TOOL_RUNS:
            for call in asked_for[span.id]:
                waiting[len(calls)] = call
                calls.append(_call_row(call))
            continue
        ran, result = _tool_run(span)
        position = _asked_at(ran, waiting)
        if position is None:
            calls.append(_call_row(ran) | {"result": result})
        else:  # The model's own words for the arguments are the surer ones.
            asked = replace(waiting.pop(position), failed=ran.failed)
            calls[position] = _call_row(asked) | {"result": result}
    return calls


def _call_row(call: Call) -> Row:
    row = {"name": call.name, "arguments": call.written}
    return row | {"is_error": True} if call.failed else row


def _asked_at(ran: Call, waiting: dict[int, Call]) -> int | None:
    """Calls to one tool may run in any order, and a failure must go to the right one."""
    namesakes = {n: call for n, call in waiting.items() if call.name == ran.name}
    by_id = (n for n, call in namesakes.items() if ran.id and call.id == ran.id)
    by_arguments = (n for n, call in namesakes.items() if call.repeats(ran) and not call.failed)
    return next(chain(by_id, by_arguments, namesakes), None)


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


def _tool_run(span: Span) -> tuple[Call, Any]:
    """The call and its result."""

    def first(*paths: str) -> Any:
        cells = (at(span.attributes, path) for path in paths)
        return next((cell for cell in cells if cell is not None), None)

    call = Call(
        first(*TOOL_NAMES, "traceloop.entity.name") or span.name.removeprefix("execute_tool "),
        structure(first("gen_ai.tool.call.arguments", "input.value", "tool_arguments")),
        first("gen_ai.tool.call.id", "tool.id"),
        failed=span.failed or first("error.type") is not None,
    )
    return call, first("gen_ai.tool.call.result", "output.value", "tool_response")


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
