"""Infer a JSON Schema from values. It claims only what a new value would seldom break."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

from ...common.secrets import find_secrets

MOST_CLASSES = 30
_MOST_KEYS = 40
_DEEPEST = 6
_CODE = re.compile(r"(?=.*[0-9])[A-Za-z0-9#+./:_-]{3,40}")
_TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
}


class Style(NamedTuple):
    tolerance: float  # The share of values that may be left out as strays.
    values: bool  # Enums and ranges.
    closed: bool = False  # No other keys.
    exact: bool = False  # Constants, and the patterns of codes and dates.


def infer(
    values: Sequence[Any], style: Style, classes: Sequence[str], depth: int = 0
) -> dict[str, Any]:
    """`classes` are answers known to be valid, which an enum must allow though none was seen."""
    seen: Counter[str] = Counter()
    for kind, times in Counter(map(type, values)).items():
        seen[_TYPES.get(kind, "null")] += times
    kinds = _usual(seen, style)
    if "integer" in kinds and ("number" in seen or len(values) < 20):
        kinds = sorted({*kinds, "number"} - {"integer"})
    schema: dict[str, Any] = {"type": kinds[0] if len(kinds) == 1 else kinds}
    if "object" in kinds and depth < _DEEPEST:
        schema |= _object([v for v in values if isinstance(v, dict)], style, classes, depth)
    if "array" in kinds and depth < _DEEPEST:
        items = list(chain.from_iterable([v for v in values if isinstance(v, list)]))
        if items:
            schema["items"] = infer(items, style, classes, depth + 1)
    if style.values and kinds in (["string"], ["null", "string"]):
        schema |= _text([v for v in values if isinstance(v, str)], style, classes)
        if "enum" in schema and "null" in kinds:
            schema["enum"].append(None)
    if style.values and {"integer", "number"}.intersection(kinds):
        schema |= _range([v for v in values if type(v) in (int, float)])
    return schema


def are_classes(seen: Counter[str]) -> bool:
    """Few short values, which repeat so much that a new one is unlikely."""
    return 1 < len(seen) <= min(MOST_CLASSES, seen.total() / 4) and all(
        len(value) <= 60 and not any(find_secrets(value)) for value in seen
    )


def _usual(seen: Counter[str], style: Style) -> list[str]:
    least = min(style.tolerance * seen.total(), max(seen.values()) - 1)
    return sorted(value for value, times in seen.items() if times > least)


def _object(
    objects: list[dict[str, Any]], style: Style, classes: Sequence[str], depth: int
) -> dict[str, Any]:
    seen = Counter(chain.from_iterable(objects))
    # Rare keys are likely data, such as names in a map.
    shared = [
        key
        for key, times in seen.items()
        if times >= max(2, len(objects) / 10) and not any(find_secrets(key))
    ]
    keys = sorted(sorted(shared, key=lambda key: (-seen[key], key))[:_MOST_KEYS])
    schema = {
        "required": [key for key in keys if seen[key] >= (1 - style.tolerance) * len(objects)],
        "properties": {
            key: infer([v[key] for v in objects if key in v], style, classes, depth + 1)
            for key in keys
        },
    }
    closed = {"additionalProperties": False} if style.closed and len(keys) == len(seen) else {}
    return {word: value for word, value in schema.items() if value} | closed


def _text(texts: list[str], style: Style, classes: Sequence[str]) -> dict[str, Any]:
    seen = Counter(texts)
    # Values seen once foretell how often a new one comes (Good and Turing).
    once = [value for value, times in seen.items() if times == 1 and value not in classes]
    if len(once) <= style.tolerance * len(texts):
        kept = Counter({value: seen[value] for value in seen.keys() - once})
        if len(texts) >= 20 and are_classes(kept):
            known = classes if 2 * len(kept.keys() & classes) > len(kept) else ()
            return {"enum": sorted({*kept, *known})}
    if style.exact and len(texts) >= 20:
        if len(seen) == 1 and len(texts[0]) <= 60:
            return {"enum": texts[:1]}
        if shared := _pattern(list(seen)):
            return {"pattern": shared}
    return {"minLength": 1} if len(texts) >= 20 and "" not in seen else {}


def _pattern(texts: list[str]) -> str | None:
    """What codes such as `AB-1042` or `2024-03-10` share, run by run."""
    if not all(_CODE.fullmatch(text) for text in texts):
        return None
    runs = [re.findall(r"[0-9]+|[A-Z]+|[a-z]+|.", text) for text in texts]
    if len(set(map(len, runs))) > 1:
        return None
    parts = []
    for column in zip(*runs, strict=True):
        joined, sizes = "".join(column), set(map(len, column))
        kind = next((k for k in ("[0-9]", "[A-Z]", "[a-z]") if re.fullmatch(f"{k}+", joined)), None)
        if kind:
            parts.append(kind + (f"{{{sizes.pop()}}}" if len(sizes) == 1 else "+"))
        elif len(set(column)) == 1:
            parts.append(f"[{column[0]}]" if column[0] in ".+" else column[0])
        else:
            return None
    return f"^{''.join(parts)}$"


def _range(numbers: list[float]) -> dict[str, Any]:
    """An end is claimed where values pile up at it, as on a scale, or where it is 0 or 1."""
    if len(numbers) < 20:
        return {}
    low, high, pile = min(numbers), max(numbers), max(5, len(numbers) / 20)
    ends: dict[str, Any] = {}
    if low < high and low <= 1 and numbers.count(low) >= pile:
        ends["minimum"] = low
    elif low >= 0:
        ends["minimum"] = 0
    if low < high and 0 < high <= 1:
        ends["maximum"] = 1
    elif low < high and numbers.count(high) >= pile:
        ends["maximum"] = high
    return ends
