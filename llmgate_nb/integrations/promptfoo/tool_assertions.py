"""The assertions on an agent's tool calls, as the keys of checks."""

from collections.abc import Callable
from typing import Any

from ...cases.conversation import name_fits
from ...common.jsontext import Row, as_text, show
from .assertions import CheckKeys
from .values import LeftBehind, js_text, listed

_MOST_CALLS = 50  # A count is written out as a list of that many names.


def _f1(value: Any, threshold: Any, negate: bool) -> CheckKeys:
    """A score of 1 means that the tools called, each counted once, are those listed."""
    if threshold not in (None, 1):
        raise LeftBehind(f"its threshold is {show(threshold)}, and a gate has no scores below 1")
    items = value.split(",") if isinstance(value, str) else listed(value)
    names = sorted({js_text(item).strip() for item in items} - {""})
    if not names or any("*" in name for name in names):
        raise LeftBehind(f"{show(value)} is not a list of tools' names")
    return {"type": "tool-sequence", "required": names, "allowed": names, "negate": negate}


def _used(value: Any, _: Any, negate: bool) -> CheckKeys:
    if isinstance(value, dict):
        return _counted(_tool(value, "min", "max"), value.get("min", 1), value.get("max"), negate)
    # Negated, it asks that none of them is used, which is more than that one is missing.
    names = list(dict.fromkeys(map(_tool, listed(value))))
    return {"type": "tool-sequence", "forbidden" if negate else "required": names}


def _step_count(value: Any, _: Any, negate: bool) -> CheckKeys:
    if not isinstance(value, dict) or listed(value.get("type")) != ["tool"]:
        raise LeftBehind("only steps with `type: tool` can be counted")
    name = _tool({"name": "*"} | value, "min", "max")
    return _counted(name, value.get("min", 0), value.get("max"), negate)


def _counted(name: str, least: Any, most: Any, negate: bool) -> CheckKeys:
    if not all(type(n) is int and 0 <= n <= _MOST_CALLS for n in (least, most or 0)):
        raise LeftBehind(f"its `min` and `max` are not both counts up to {_MOST_CALLS}")
    if most is None:
        return {"type": "tool-sequence", "required": [name] * least, "negate": negate}
    if least == 0 and name == "*":
        return {"type": "tool-sequence", "max_calls": most, "negate": negate}
    if least not in (0, most):
        raise LeftBehind("one check cannot hold both bounds; write `min` and `max` as two")
    return _expected([name] * most, "unordered" if least else "at-most", negate) | {"only": [name]}


def _sequence(value: Any, _: Any, negate: bool) -> CheckKeys:
    keys = value if isinstance(value, dict) else {"steps": value}
    match = {"in_order": "in-order", "exact": "exact"}.get(as_text(keys.get("mode", "in_order")))
    steps = keys.get("steps")
    if match is None or keys.keys() - {"mode", "steps"} or not (steps and isinstance(steps, list)):
        raise LeftBehind(f"{show(value)} is not a list of steps, with a known `mode`")
    return _expected(list(map(_tool, steps)), match, negate)


def _arguments_match(value: Any, _: Any, negate: bool) -> CheckKeys:
    name = _tool(value, "args", "arguments", "mode")
    arguments = value.get("args", value.get("arguments")) if isinstance(value, dict) else None
    if not isinstance(arguments, dict):
        raise LeftBehind("it has no object of `args`")
    if (mode := value.get("mode", "partial")) not in ("partial", "exact"):
        raise LeftBehind(f"its `mode` is {show(mode)}")
    keys = _expected([{"name": name, "arguments": arguments}], "at-least", negate)
    return keys | {"arguments": mode}


def _expected(calls: list[Any], match: str, negate: bool) -> CheckKeys:
    keys = {"value": calls, "match": match, "arguments": "ignore", "negate": negate}
    return {"type": "expected-calls"} | keys


def _tool(step: Any, *other_keys: str) -> str:
    """The name or pattern of a step."""
    name = step
    if isinstance(step, dict):
        if unread := sorted(step.keys() - {"name", "pattern", "type", *other_keys}):
            raise LeftBehind(f"a check has nothing like its `{unread[0]}`")
        if listed(step.get("type", "tool")) != ["tool"]:
            raise LeftBehind("it looks for steps that are not tool calls")
        name = step.get("pattern") or step.get("name")
    if not isinstance(name, str) or not name:
        raise LeftBehind(f"{show(step)} names no tool")
    if "?" in name:
        raise LeftBehind(f"{name} has the wildcard `?`, and a check has only `*`")
    return name


# Each takes the assertion's value, its threshold, and whether it starts with `not-`.
TOOL_TYPES: dict[str, Callable[[Any, Any, bool], CheckKeys]] = {
    "tool-call-f1": _f1,
    "trajectory:tool-used": _used,
    "trajectory:step-count": _step_count,
    "trajectory:tool-sequence": _sequence,
    "trajectory:tool-args-match": _arguments_match,
}


def require_fitting_trace(
    calls: list[Row] | None, names: list[str], *, with_arguments: bool
) -> None:
    """Raises LeftBehind unless a check on these tools sees in the calls what promptfoo saw."""
    if calls is None:
        raise LeftBehind("it reads a trace, and --results has none whose calls we can read")
    for call in calls:
        for name in names:
            if not name_fits(name.lower(), call["name"].lower()):
                continue
            if not name_fits(name, call["name"]):
                raise LeftBehind(f"{name} fits {call['name']} only if letter case is ignored")
            written = as_text(call["arguments"])
            if with_arguments and ("…" in written or "<redacted>" in written):
                raise LeftBehind(f"the results hold only a part of the arguments of {call['name']}")
