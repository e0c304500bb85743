"""A whole stream of the Vercel AI SDK: as a route sends it to `useChat`, or as a list of its chunks."""

import re
from typing import Any

from ....common.errors import LlmgateError
from ....common.jsontext import parse, show
from ..builder import Builder, call_id
from ..fields import Fields
from ..model import Attachment, Call, Reasoning, Text, UnknownShape

_EVENTS = re.compile(r'data: ?\{"type":"(?:start|start-step|text-start|data-[\w-]+)"')
# Before version 5, each line was a letter or a digit, a colon, and JSON.
_LINES = re.compile(
    r'(?:[028g]:["\[].*\n)*+(?:[def]:\{"(?:finishReason|messageId)"|[9b]:\{"toolCallId")'
    r'|0:".*\n[03]:"'
)
# By its first character: the chunk that a line stands for, and the key for a value that is no object.
_LINE_TYPES = {
    "0": ("text-delta", "delta"),
    "2": ("data-parts", "data"),
    "3": ("error", "errorText"),
    "8": ("message-metadata", "messageMetadata"),
    "9": ("tool-call", ""),
    "a": ("tool-result", ""),
    "b": ("tool-input-start", ""),
    "c": ("tool-input-delta", ""),
    "d": ("finish", ""),
    "e": ("finish-step", ""),
    "f": ("start-step", ""),
    "g": ("reasoning-delta", "delta"),
    "h": ("source", ""),
    "i": ("message-metadata", "messageMetadata"),
    "j": ("message-metadata", "messageMetadata"),
    "k": ("file", ""),
}
_OWN_TYPES = ("start-step", "finish-step", "text-delta", "tool-input-available", "tool-input-start")
_BOUNDARIES = ("start-step", "finish-step", "finish")
_MARKS = ("start", "message-metadata", "text-end", "reasoning-start", "reasoning-end")
# Chunks that are parts of a message under another name.
_PARTS = {
    "tool-input-available": "tool-call",
    "tool-output-available": "tool-result",
    "tool-output-error": "tool-error",
    "tool-output-denied": "tool-error",
}


def chunks_in(text: str) -> list[Any] | None:
    """None if the text is no such stream."""
    is_events = _EVENTS.match(text)
    if not (is_events or _LINES.match(text)):
        return None
    lines = [line for line in re.split(r"\r?\n", text) if line and line != "data: [DONE]"]
    try:
        chunks = [
            parse(line.removeprefix("data:")) if is_events else _chunk(line) for line in lines
        ]
    except LlmgateError as error:
        raise UnknownShape(f"a line of its stream cannot be read ({error})") from None
    return [{"type": "start-step"}, *chunks]  # By which even a stream with no text is known as one.


def _chunk(line: str) -> dict[str, Any]:
    code, _, written = line.partition(":")
    if code not in _LINE_TYPES:
        raise UnknownShape(show(line))
    (kind, key), value = _LINE_TYPES[code], parse(written)
    return ({key: value} if key else Fields(value).source) | {"type": kind}


def is_stream(value: Any) -> bool:
    return isinstance(value, list) and any(
        isinstance(chunk, dict) and chunk.get("type") in _OWN_TYPES for chunk in value
    )


def read(chunks: list[Any], out: Builder) -> None:
    out.start("assistant")
    begun: dict[str | None, Call] = {}  # Calls whose arguments are still coming.
    boundary = ""  # The last one, if nothing of the model's has followed it.
    for fields in map(Fields, chunks):
        kind = fields.word("type")
        if kind in _BOUNDARIES:
            boundary = kind
            if kind == "start-step":
                _next_turn(out)
            out.finish(fields.take("finish_reason"))
            out.skip(fields, "request", "response")
        elif kind in ("error", "abort"):
            problem = fields.take_one("error_text", "error", "reason")
            out.fail(f"the stream ended with an {kind}: {show(problem, 200)}")
        elif kind.startswith(("data-", "source")):  # An app may add these at any time.
            out.attach(fields)
        elif kind not in _MARKS:
            if boundary:  # Version 3 marks only the end of a step.
                _next_turn(out)
            boundary = ""
            _add(fields, out, begun)
        fields.allow("warnings total_usage raw_finish_reason message_metadata title tool_metadata")
        out.close(fields)
    for call in begun.values():
        out.add(call)
    if boundary != "finish" and not out.conversation.failure:
        raise UnknownShape("its stream stops before the chunk `finish`; record the whole reply")


def _next_turn(out: Builder) -> None:
    if not all(isinstance(part, Attachment) for part in out.turn.parts):
        out.start("assistant")


def _add(fields: Fields, out: Builder, begun: dict[str | None, Call]) -> None:
    kind, id = fields.word("type"), call_id(fields)
    if kind == "text-start":
        out.add(Text(""))
    elif kind in ("text-delta", "reasoning-delta"):
        piece = fields.text("delta", "text", "text_delta") or ""
        _extend(out, Text(piece) if kind == "text-delta" else Reasoning(piece))
    elif kind == "tool-input-start":
        begun[id] = out.call(fields, failed=True)  # Unless the whole call follows.
    elif kind in ("tool-input-delta", "tool-input-end"):
        piece = fields.text("input_text_delta", "delta", "args_text_delta") or ""
        if call := begun.get(id):
            begun[id] = Call(call.name, (call.written or "") + piece, id, failed=True)
    elif kind == "tool-input-error":
        begun.pop(id, None)
        out.add(out.call(fields, failed=True))
        fields.allow("error_text")
    elif fields.peek("preliminary") is True:
        out.keep(fields)
    else:
        if _PARTS.get(kind, kind) == "tool-call":
            begun.pop(id, None)
        out.content([fields.take_all() | {"type": _PARTS.get(kind, kind)}])


def _extend(out: Builder, piece: Text | Reasoning) -> None:
    parts = out.turn.parts
    if parts and isinstance(last := parts[-1], Text | Reasoning) and type(last) is type(piece):
        parts[-1] = type(piece)(last.text + piece.text)
    else:
        out.add(piece)
