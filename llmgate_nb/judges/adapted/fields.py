"""A case's cells under the names that other tools give them."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...cases.case import Case
from ...cases.columns import ALIASES, unpacked
from ...cases.conversation import read, transcript
from ...common.errors import LlmgateError

_COLUMNS = {alias: role for role, aliases in ALIASES.items() for alias in aliases} | {
    "retrieved_context_ids": "document_ids"
}


def field(case: Case, name: str) -> Any:
    """The role that the name stands for, or else the column of that name. None if it is empty."""
    own = name in ("context", "retrieved_context_ids") and case.get(name)
    column = name if own else _COLUMNS.get(name, name)
    cell = case.get(column)
    if column == "output" and (conversation := read(cell)):
        return conversation.last_text("assistant")
    if column == "output":
        return None if cell is None else transcript(cell)
    if cell in (None, "", []):
        return None
    return transcript(cell) if column in ("input", "expected") else unpacked(cell)


def fields(case: Case, names: Iterable[str], required: Iterable[str] = ()) -> dict[str, Any]:
    """Those of `names` that the case has."""
    for name in required:
        if field(case, name) is None:
            raise LlmgateError(f"the case has no `{_COLUMNS.get(name, name)}`")
    return {name: cell for name in names if (cell := field(case, name)) is not None}


def for_schema(case: Case, schema: Mapping[str, Any]) -> dict[str, Any]:
    """The cells that a pydantic model's fields ask for. Passages are joined for a field of text."""
    found = fields(case, schema, [name for name, about in schema.items() if about.is_required()])
    for name, cell in found.items():
        if cell == case.contexts and schema[name].annotation is str:
            found[name] = "\n\n".join(cell)
    return found
