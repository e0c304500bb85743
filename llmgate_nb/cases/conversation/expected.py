"""The calls that a task expects, from a list of calls or from a model conversation."""

import re
from typing import Any

from ...common.jsontext import NotJson, parse_cell, show
from .builder import ARGUMENT_KEYS, NAME_KEYS
from .calls import all_calls
from .fields import snake
from .model import Call, UnknownShape
from .reading import read

# Where datasets and other evaluation tools keep them.
EXPECTED_CALL_COLUMNS = (
    *("expected_calls", "expected_tool_calls", "expected_tools", "expected_tool_use"),
    *("expected_trajectory", "reference_tool_calls", "reference_trajectory"),
)

_ARGUMENTS = (*ARGUMENT_KEYS, "parameters", "params", "kwargs")
_HOLDERS = ("function", "function_call", "custom")
# Any other key might be meant to narrow the call, so it is refused even if it only holds a number.
_IGNORED = (
    *("id", "call_id", "tool_call_id", "type", "index"),
    *("description", "reasoning", "output", "result", "parsed_arguments"),
)
_NAME = re.compile(r"[\w.*:/-]+")


def read_expected_calls(cell: Any) -> list[Call]:
    """Each call's `written` is None if no arguments are given. Raises UnknownShape."""
    value = parse_cell(cell) if isinstance(cell, str) else cell
    if not isinstance(value, list | dict):
        raise UnknownShape(f"{show(value)} is not a list; for no call, write []")
    if isinstance(value, dict) and list(map(snake, value)) == ["tool_calls"]:
        return read_expected_calls(*value.values())
    if conversation := read(value):
        if conversation.failure or not conversation.by("assistant"):
            raise UnknownShape("it is a conversation with no answer of the assistant's")
        calls = all_calls([conversation])
    else:
        calls = list(map(_call, value if isinstance(value, list) else [value]))
    for call in calls:
        _refuse_bad_arguments(call)
    return calls


def _call(item: Any) -> Call:
    if isinstance(item, str) and _NAME.fullmatch(item):
        return Call(item)
    if not isinstance(item, dict):
        raise UnknownShape(f"{show(item)} is neither a tool's name nor a call")
    keys = [key for key in item if item[key] is not None and snake(key) not in _IGNORED]
    if len(keys) == 1 and snake(keys[0]) in _HOLDERS:
        inner = _call(item[keys[0]])
        return Call(inner.name, inner.written, kind="custom") if keys == ["custom"] else inner
    names = [key for key in keys if snake(key) in NAME_KEYS]
    arguments = [key for key in keys if snake(key) in _ARGUMENTS]
    name = item[names[0]] if names else None
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise UnknownShape(f"{show(item)} has no tool's `name`")
    if unknown := [key for key in keys if key not in (*names[:1], *arguments[:1])]:
        raise UnknownShape(f"the call to {name} has `{unknown[0]}` beside `name` and `arguments`")
    return Call(name, item[arguments[0]] if arguments else None)


def _refuse_bad_arguments(call: Call) -> None:
    try:
        are_usable = call.kind != "function" or isinstance(call.arguments(), dict)
    except NotJson:
        are_usable = False
    if not are_usable:
        raise UnknownShape(f"the arguments of {call.name} are no JSON object: {show(call.written)}")
