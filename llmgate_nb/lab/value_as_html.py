"""A text or a JSON value as HTML: escaped, laid out, and marked where it drew an objection."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..common.errors import LlmgateError
from ..common.jsontext import as_text, parse
from ..common.report import marked
from ..common.report.html import Html, folding, inline, joined, tag
from ..workbench_state.objections import Objection, Steps

MOST = 50_000  # Characters of one cell.
_TYPE_NAMES = {str: "text", int: "number", float: "number", bool: "boolean"}
_NUMBER = re.compile(r"\s*[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*")


def as_parsed(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(LlmgateError):
            return parse(value)
    return value


def laid_out(value: Any, objections: Sequence[Objection], most: int = MOST) -> Html:
    if len(raw := as_text(value)) > most:
        rest = tag("p", f"and {len(raw) - most:,} more characters", kind="muted")
        return joined(marked_text(raw[:most], (), objections), rest)
    parsed = as_parsed(value)
    if not (parsed and isinstance(parsed, dict | list)):
        return marked_text(as_text(value), (), objections)
    tree = _json(parsed, (), objections)
    if parsed is value:
        return tree
    written = marked_text(value, (), ())
    return joined(tree, folding("JSON, as written", written, kind="typed", data_copy=True))


def _json(value: Any, steps: Steps, objections: Sequence[Objection]) -> Html:
    if not (value and isinstance(value, dict | list)):
        return _scalar(value, steps, objections)
    items = value.items() if isinstance(value, dict) else enumerate(value)
    rows = []
    for key, item in items:
        rows.append(tag("dt", key if isinstance(key, str) else f"[{key}]", dir="auto"))
        rows.append(tag("dd", _json(item, (*steps, key), objections)))
    faulted = any(o.steps == steps != () and not o.pattern for o in objections)
    return tag("dl", *rows, kind="json faulted" if faulted else "json")


def _scalar(value: Any, steps: Steps, objections: Sequence[Objection]) -> Html:
    """Where a value could be taken for one of another type, its type is named."""
    if isinstance(value, str) and not _looks_like_another_type(value):
        return marked_text(value, steps, objections)
    shown = marked_text(spelt(value), steps, objections, "text literal")
    name = _TYPE_NAMES.get(type(value))
    return joined(shown, " ", tag("span", name, kind="type")) if name else shown


def spelt(value: Any) -> str:
    """A value within JSON. Text gets its quotes if it could be taken for something else."""
    if isinstance(value, str) and _looks_like_another_type(value):
        return f'"{value}"'
    return as_text(value)


def _looks_like_another_type(text: str) -> bool:
    if text.strip().casefold() in ("", "true", "false", "null", "none"):
        return True
    return bool(_NUMBER.fullmatch(text)) or as_parsed(text) is not text


def marked_text(
    text: str, steps: Steps, objections: Sequence[Objection], kind: str = "text"
) -> Html:
    spans = [(*span, o.by) for o in objections for span in o.spans(text, steps)][:300]
    return tag("div", inline(marked(text, spans, "marked")), kind=kind, dir="auto")
