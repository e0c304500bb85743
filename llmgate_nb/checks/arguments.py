"""A check's argument from a file or from a case's cell."""

from copy import copy
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect as types
from msgspec.structs import force_setattr, replace

from ..common.errors import FieldError, LlmgateError
from ..common.files import read_text, relative
from ..common.jsontext import NotJson, as_text, parse, parse_cell
from ..common.spec import complaint, fields
from ..common.yaml_nodes import compose
from .base import Check, ValueCheck
from .python import Python, load_function
from .text import ContainsAll, ContainsAny, OneOf


def with_file_read(check: Check, folder: Path | None = None) -> Check:
    """The check with the content of its `value_file`, if it has one, as its `value`.

    `folder` is that of the file which names the check. A function is then loaded from there too.
    """
    if isinstance(check, Python) and folder is not None:
        load_function(check, folder)
    folder = folder or Path()
    if not isinstance(check, ValueCheck) or check.value_file is None:
        return check
    path = folder / check.value_file
    name = relative(path, folder)
    try:
        text = read_text(path, name)
        shape = _shape(type(check))
        value: Any
        if shape != "text" and path.suffix.lower() in (".json", ".yaml", ".yml"):
            node = compose(text, name)
            if shape == "texts" and isinstance(node.value, list):
                value = [item.value for item in node.value]
            elif shape == "list" and isinstance(node.value, list):
                value = [item.as_written() for item in node.value]
            else:
                value = node.json()
        elif shape in ("list", "texts"):
            value = [line.strip() for line in text.split("\n") if line.strip()]
        else:
            # Editors end a file with a line break that the author never meant to search for.
            value = text.rstrip("\n")
            if check.negate and shape == "text" and "\n" in value and not value.startswith("(?x"):
                raise LlmgateError(
                    f"{name} has several lines, which would be looked for as one text; use contains-any"
                )
        return replace(check, value=value, value_file=None)
    except FieldError as error:
        raise FieldError("value_file", f"{name} {error.args[1]}") from None
    except LlmgateError as error:
        raise FieldError("value_file", str(error)) from None


def from_cell(kind: type[Check], cell: Any) -> Any:
    """The argument that a cell spells. A table holds a list or a schema as JSON text."""
    shape = _shape(kind)
    if cell is None and shape != "any":
        raise LlmgateError("is null, which this type of check cannot take")
    # Every text contains "", so it is a value only where whole values are compared.
    if (cell == "" and shape != "any") or (cell == [] and shape == "text"):
        raise LlmgateError("is empty")
    if shape == "text":
        return as_text(cell)
    if shape != "any" and isinstance(cell, str):
        try:
            cell = spelt if isinstance(spelt := parse_cell(cell), list | dict) else parse(cell)
        except NotJson as error:
            raise LlmgateError(
                f"is not a JSON {'schema' if shape == 'schema' else 'list'}: {error}"
            ) from None
    if cell == [] and shape in ("list", "texts"):
        return []  # In a gate file it would be a slip, but one case may well expect nothing.
    if shape == "texts" and isinstance(cell, list) and None not in cell:
        cell = [as_text(item) for item in cell]
    try:
        return msgspec.convert(cell, fields(kind)["value"].type)
    except msgspec.ValidationError as error:
        raise LlmgateError(complaint(error)) from None


def as_if_inline(check: Check) -> Check:
    """For an argument from inside JSON. Unlike a table's cell it has a type, so 3 is not "3"."""
    typed = copy(check)
    force_setattr(typed, "value_from", None)
    return typed


def takes_text(check: Check) -> bool:
    return _shape(type(check)) == "text"


def asks_nothing(check: Check, value: Any) -> bool:
    """Whether the argument is an empty list with which every output passes."""
    if value != []:
        return False
    return isinstance(check, ContainsAny | OneOf if check.negate else ContainsAll)


@cache
def _shape(kind: type[Check]) -> str:
    """What `value` holds: text, texts, a list of anything, a schema, or any one value."""
    info = types.type_info(fields(kind)["value"].type)
    match info:
        case types.StrType():
            return "text"
        case types.ListType():
            return "texts" if isinstance(info.item_type, types.StrType) else "list"
        case types.AnyType():
            return "any"
    return "schema"
