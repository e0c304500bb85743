"""A case's cell as HTML, folded when long, or as one line of text."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..cases.conversation import read_if_possible, transcript
from ..common.jsontext import as_text
from ..common.report.html import Html, folding, tag
from ..common.secrets import mask
from ..workbench_state.objections import Objection
from .conversation_as_html import MOST_TURNS, turns
from .value_as_html import as_parsed, laid_out, spelt

_FOLDED = 700, 12  # Characters, lines.


def cell(value: Any, objections: Sequence[Objection] = ()) -> Html:
    if value is None or value == "":
        return tag("span", "none" if value is None else "empty", kind="muted")
    raw = as_text(value)
    conversation = read_if_possible(value)
    if conversation and len(conversation.turns) <= MOST_TURNS:
        shown = turns(conversation, objections, size=len(raw))
    else:
        shown = laid_out(value, objections)
    if len(raw) > _FOLDED[0] or raw.count("\n") > _FOLDED[1]:
        is_marked = "<mark" in shown or any(objection.spot for objection in objections)
        return tag("div", tag("div", shown), folding("", kind="", open=is_marked), kind="fold")
    return shown


def excerpt(value: Any, width: int = 360) -> str:
    """Its start, with leaks masked. They are sought before it is cut, as half a key is not found."""
    text = mask(gist(value, 10 * width))
    return text if len(text) <= width else f"{text[:width]}…"


def gist(value: Any, width: int = 110) -> str:
    """Its start on one line; of JSON, the values."""
    if conversation := read_if_possible(value):
        last = conversation.last_text
        value = last("assistant") or last("user") or transcript(value)
    value = as_parsed(value)
    said = " · ".join(_values(value)) if isinstance(value, dict | list) else ""
    text = " ".join((said or ("" if value is None else as_text(value)))[: 4 * width].split())
    return text if len(text) <= width else f"{text[:width]}…"


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    else:
        yield spelt(value)
