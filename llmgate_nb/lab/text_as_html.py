"""Users' text as HTML: escaped, laid out, folded when long, and marked where it drew an objection."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from markupsafe import Markup, escape

from ..cases.conversation import (
    Attachment,
    Call,
    Part,
    Reasoning,
    Result,
    Turn,
    read_if_possible,
    transcript,
)
from ..common.errors import LlmgateError
from ..common.jsontext import as_text, leaves, parse
from ..workbench_state.objections import Objection, Steps

_MOST = 50_000  # Characters of one cell.
_FOLDED = 700, 12  # Characters, lines.
_JOIN = Markup("").join


def cell(value: Any, objections: Sequence[Objection] = ()) -> Markup:
    if value is None or value == "":
        return Markup('<span class="muted">{}</span>').format("none" if value is None else "empty")
    raw = as_text(value)
    if len(raw) > _MOST:
        rest = Markup('<p class="muted">and {:,} more characters</p>').format(len(raw) - _MOST)
        shown = _marked(raw[:_MOST], (), objections) + rest
    elif conversation := read_if_possible(value):
        shown = _JOIN(_turn(turn, objections) for turn in conversation.turns)
    else:
        shown = _laid_out(value, objections)
    if len(raw) > _FOLDED[0] or raw.count("\n") > _FOLDED[1]:
        fold = '<div class="fold"><div>{}</div><details{}><summary></summary></details></div>'
        return Markup(fold).format(shown, " open" if "<mark" in shown else "")
    return shown


def gist(value: Any, width: int = 110) -> str:
    """Its start on one line; of JSON, the values."""
    if conversation := read_if_possible(value):
        last = conversation.last_text
        value = last("assistant") or last("user") or transcript(value)
    value = _parsed(value)
    said = " · ".join(leaves(value)) if isinstance(value, dict | list) else ""
    text = " ".join((said or ("" if value is None else as_text(value)))[: 4 * width].split())
    return text if len(text) <= width else f"{text[:width]}…"


def _parsed(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(LlmgateError):
            return parse(value)
    return value


def _laid_out(value: Any, objections: Sequence[Objection]) -> Markup:
    parsed = _parsed(value)
    if not (parsed and isinstance(parsed, dict | list)):
        return _marked(as_text(value), (), objections)
    tree = _json(parsed, (), objections)
    if parsed is value:
        return tree
    typed = '<details class="typed"><summary>JSON, as written</summary>{}</details>'
    return tree + Markup(typed).format(_marked(value, (), ()))


def _json(value: Any, steps: Steps, objections: Sequence[Objection]) -> Markup:
    if not (value and isinstance(value, dict | list)):
        is_text = isinstance(value, str) and value != ""
        kind = "text" if is_text else "text literal"
        return _marked('""' if value == "" else as_text(value), steps, objections, kind)
    items = value.items() if isinstance(value, dict) else enumerate(value)
    rows = (
        Markup('<dt dir="auto">{}</dt><dd>{}</dd>').format(
            key if isinstance(key, str) else f"[{key}]", _json(item, (*steps, key), objections)
        )
        for key, item in items
    )
    faulted = any(o.steps == steps != () and not o.pattern for o in objections)
    return Markup('<dl class="json{}">{}</dl>').format(" faulted" if faulted else "", _JOIN(rows))


def _marked(text: str, steps: Steps, objections: Sequence[Objection], kind: str = "text") -> Markup:
    spans = [(*span, o.by) for o in objections for span in o.spans(text, steps)][:300]
    cuts = sorted({0, len(text), *(end for span in spans for end in span[:2])})
    pieces = (
        Markup('<mark title="{}">{}</mark>').format(", ".join(by), text[start:end])
        if (by := dict.fromkeys(name for a, b, name in spans if a <= start < b))
        else escape(text[start:end])
        for start, end in pairwise(cuts)
    )
    return Markup('<div class="{}" dir="auto">{}</div>').format(kind, _JOIN(pieces))


def _turn(turn: Turn, objections: Sequence[Objection]) -> Markup:
    parts = (_part(part, objections if turn.role == "assistant" else ()) for part in turn.parts)
    return Markup('<div class="turn"><b>{}</b><div>{}</div></div>').format(turn.role, _JOIN(parts))


def _part(part: Part, objections: Sequence[Objection]) -> Markup:
    match part:
        case Call():
            arguments = _laid_out({} if part.written is None else part.written, objections)
            call = Markup('<div class="call">calls <code>{}</code>{}</div>')
            return call.format(part.name, arguments)
        case Reasoning(text):
            folded = Markup('<details class="typed"><summary>Reasoning</summary>{}</details>')
            return folded.format(_marked(text, (), ())) if text else Markup()
        case Result(content) | Attachment(content):
            return _laid_out(content, ())
    return _laid_out(part.text, objections) if part.text else Markup()
