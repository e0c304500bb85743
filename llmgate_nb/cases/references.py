"""A name such as `expected.date`: a column, and perhaps the keys of a part of its cell."""

from typing import Any

from ..common.errors import LlmgateError, nearest
from ..common.jsontext import parse_cell
from .case import ROLES, Case, fold


def has_cell(case: Case, column: str) -> bool:
    """Whether the case gives the column a value, be it JSON's null."""
    folded = fold(column)
    if folded == "expected":
        return case.expected is not None or case.expects_null
    if folded == "contexts":  # No passages and no such column look the same.
        return bool(case.contexts)
    if folded in ROLES:
        return case.get(folded) is not None
    if case.traffic and folded in case.traffic.shown():
        return case.traffic[folded] is not None
    return column in case.extra or any(fold(name) == folded for name in case.extra)


def possible_columns(name: str) -> list[str]:
    """The columns that a name may stand for, the longest first: `a.b`, then `a`."""
    parts = name.split(".")
    return [".".join(parts[:size]) for size in range(len(parts), 0, -1)]


def column_of(case: Case, name: str) -> str:
    """The column that holds what `name` stands for. One whose own name has a dot wins."""
    if "." not in name:
        return name
    return next((column for column in possible_columns(name) if has_cell(case, column)), name)


def referenced(case: Case, name: str) -> Any:
    """The value that `name` stands for. An error's message goes on from "its cell…"."""
    column = column_of(case, name)
    value = case.get(column)
    if value == "" or (value is None and not has_cell(case, column)):
        raise LlmgateError("is empty")
    if column == name:
        return value
    if isinstance(value, str):
        value = parse_cell(value)
    place = column
    for key in name[len(column) + 1 :].split("."):
        value = _part(value, key, place)
        place += f".{key}"
    return value


def _part(value: Any, key: str, place: str) -> Any:
    if isinstance(value, dict):
        if key in value:
            return value[key]
        hint = f"; {nearest(key, value)}" if value else ""
        raise LlmgateError(f"is missing: `{place}` has no key `{key}`{hint}")
    if isinstance(value, list) and key.isdecimal():
        if int(key) < len(value):
            return value[int(key)]
        raise LlmgateError(f"is missing: `{place}` has no item {key}")
    raise LlmgateError(f"is missing: `{place}` is not a JSON object, so it has no key `{key}`")
