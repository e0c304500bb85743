"""A text or a JSON value as HTML: escaped, laid out, and marked where it drew an objection."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from markupsafe import Markup, escape

from ..common.errors import LlmgateError
from ..common.jsontext import as_text, parse
from ..workbench_state.objections import Objection, Steps

MOST = 50_000  # Characters of one cell.
_JOIN = Markup("").join
_TYPE_NAMES = {str: "text", int: "number", float: "number", bool: "boolean"}
_NUMBER = re.compile(r"\s*[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*")


def as_parsed(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(LlmgateError):
            return parse(value)
    return value


def laid_out(value: Any, objections: Sequence[Objection], most: int = MOST) -> Markup:
    if len(raw := as_text(value)) > most:
        rest = Markup('<p class="muted">and {:,} more characters</p>').format(len(raw) - most)
        return marked(raw[:most], (), objections) + rest
    parsed = as_parsed(value)
    if not (parsed and isinstance(parsed, dict | list)):
        return marked(as_text(value), (), objections)
    tree = _json(parsed, (), objections)
    if parsed is value:
        return tree
    typed = '<details class="typed" data-copy><summary>JSON, as written</summary>{}</details>'
    return tree + Markup(typed).format(marked(value, (), ()))


def _json(value: Any, steps: Steps, objections: Sequence[Objection]) -> Markup:
    if not (value and isinstance(value, dict | list)):
        return _scalar(value, steps, objections)
    items = value.items() if isinstance(value, dict) else enumerate(value)
    rows = (
        Markup('<dt dir="auto">{}</dt><dd>{}</dd>').format(
            key if isinstance(key, str) else f"[{key}]", _json(item, (*steps, key), objections)
        )
        for key, item in items
    )
    faulted = any(o.steps == steps != () and not o.pattern for o in objections)
    return Markup('<dl class="json{}">{}</dl>').format(" faulted" if faulted else "", _JOIN(rows))


def _scalar(value: Any, steps: Steps, objections: Sequence[Objection]) -> Markup:
    """Where a value could be taken for one of another type, its type is named."""
    if isinstance(value, str) and not _looks_like_another_type(value):
        return marked(value, steps, objections)
    shown = marked(spelt(value), steps, objections, "text literal")
    name = _TYPE_NAMES.get(type(value))
    return shown + Markup(' <span class="type">{}</span>').format(name) if name else shown


def spelt(value: Any) -> str:
    """A value within JSON. Text gets its quotes if it could be taken for something else."""
    if isinstance(value, str) and _looks_like_another_type(value):
        return f'"{value}"'
    return as_text(value)


def _looks_like_another_type(text: str) -> bool:
    if text.strip().casefold() in ("", "true", "false", "null", "none"):
        return True
    return bool(_NUMBER.fullmatch(text)) or as_parsed(text) is not text


def marked(text: str, steps: Steps, objections: Sequence[Objection], kind: str = "text") -> Markup:
    spans = [(*span, o.by) for o in objections for span in o.spans(text, steps)][:300]
    cuts = sorted({0, len(text), *(end for span in spans for end in span[:2])})
    pieces = (
        Markup('<mark title="{}">{}</mark>').format(", ".join(by), text[start:end])
        if (by := dict.fromkeys(name for a, b, name in spans if a <= start < b))
        else escape(text[start:end])
        for start, end in pairwise(cuts)
    )
    return Markup('<div class="{}" dir="auto">{}</div>').format(kind, _JOIN(pieces))
