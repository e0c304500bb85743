"""Values inside a record, however it was saved: flat or nested, as data or as text."""

import json
from typing import Any

from ...common.errors import LlmgateError
from ...common.jsontext import parse_python, show
from ..tables import plain

REDACTED = "__REDACTED__"


def structure(cell: Any) -> Any:
    """The list or dict that a cell holds as JSON, or as pandas writes one. Else the cell itself."""
    if not (isinstance(cell, str) and cell.lstrip().startswith(("[", "{"))):
        return cell
    try:
        return plain(json.loads(cell))
    except (ValueError, RecursionError):
        try:
            return plain(parse_python(cell))
        except LlmgateError:
            return cell


def at(node: Any, path: str) -> Any:
    """What lies at a dotted path, where any run of its steps may be spelt as one key."""
    node = structure(node)
    if not isinstance(node, dict):
        return None
    if node.get(path) is not None:
        return node[path]
    below = {}
    for key, value in node.items():
        if path.startswith(f"{key}.") and (found := at(value, path[len(key) + 1 :])) is not None:
            return found
        if key.startswith(f"{path}.") and value is not None:
            below[key[len(path) + 1 :]] = value
    return below or None


def each(node: Any, path: str) -> list[Any]:
    """The list at a path, which may be spelt as the keys PATH.0, PATH.1 and so on."""
    found = structure(at(node, path))
    if isinstance(found, dict):
        steps = {key.partition(".")[0] for key in found}
        return [at(found, step) for step in sorted(filter(str.isdecimal, steps), key=int)]
    if found in (None, "", REDACTED):
        return []
    if not isinstance(found, list):
        raise LlmgateError(f"`{path}` is cut short or is no list: {show(found)}")
    return found
