"""Candidates from the shape that good outputs share, and the places within it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ... import checks
from ...cases.case import Case
from ...checks.view import View
from ...common.errors import some
from ...common.jsontext import as_text, encode
from ...statistics.scores import Mask
from .measurements import Candidate, Measurements, OutputPart, among
from .schema import Style, are_classes, infer

_STYLES = [Style(tolerance, values) for values in (True, False) for tolerance in (0, 0.02)]
_STYLES += [Style(0, True, *strict) for strict in ((True, False), (False, True), (True, True))]
_MOST_PLACES = 12
_USUALLY = 0.8


class Shape(NamedTuple):
    candidates: list[Candidate]
    places: dict[
        str, list[OutputPart]
    ]  # By what they hold: prose, word, number, list, calls or json.


def shape(
    measured: Measurements, good: Mask, classes: Sequence[str], *, marked: bool = True
) -> Shape:
    """Unless the outputs are `marked` good, a rare shape is more likely a fault than a rule."""
    styles = _STYLES if marked else [Style(0.05, values=True), Style(0.05, values=False)]
    places: dict[str, list[OutputPart]] = defaultdict(list)
    made = among(measured.measure("made calls", OutputPart(), View.made_calls), good)
    if calls := [call for found in made if found for call in found[0].calls]:
        places["calls"].append(OutputPart())
        # Calls that only a trace shows say nothing about the shape of the output.
        are_the_output = not all(call.place.in_trace for call in calls)
        if are_the_output and any(case.tools for case in measured.cases):
            places["prose"].append(OutputPart())
            return Shape(list(_tool_calls(measured)), places)
    bare, unfenced = (
        [
            v[0]
            for v in among(measured.measure("json", OutputPart(None, strip), View.parsed), good)
            if v and isinstance(v[0], dict | list)
        ]
        for strip in (False, True)
    )
    strip = len(unfenced) - len(bare) > (0.02 if marked else 0.5) * good.sum()
    values = unfenced if strip else bare
    if not values or len(values) < _USUALLY * good.sum():
        places["prose"].append(OutputPart())
        return Shape(list(_plain_classes(measured, good, classes, styles)), places)
    whole = OutputPart(None, strip)
    places["json"].append(whole)
    found = [
        candidate
        for style in styles
        for schema in [infer(values, style, classes)]
        for candidate in measured.tried(
            checks.JsonSchema(**whole.keys("shape"), value=schema),
            _describe(schema),
            structural=True,
        )
    ]
    found += measured.tried(
        checks.IsJson(**whole.keys("shape")), "The output is JSON.", structural=True
    )
    words: Counter[str] = Counter()
    for kind, path, word in list(_places(values, "$", "items"))[:_MOST_PLACES]:
        words[word] += 1
        places[kind].append(
            OutputPart(path, strip, word if words[word] == 1 else f"{word}-{words[word]}")
        )
    return Shape(found, places)


def _tool_calls(measured: Measurements) -> Iterator[Candidate]:
    for least in (1, 0):
        for declared in (True, False):
            says = "It calls a tool, and every" if least else "Every"
            says += " call fits the case's tools"
            says += ", with no undeclared argument." if declared else "."
            check = checks.ToolCall(min_calls=least, declared_only=declared)
            yield from measured.tried(check, says, structural=True)


def _plain_classes(
    measured: Measurements, good: Mask, classes: Sequence[str], styles: list[Style]
) -> Iterator[Candidate]:
    texts = [
        text[0] for text in among(measured.measure("text", OutputPart(), View.read), good) if text
    ]
    for style in styles if texts else ():
        if not style.exact and (enum := infer(texts, style, classes).get("enum")):
            says = f"The output is one of {some(enum)}."
            yield from measured.tried(checks.OneOf(id="shape", value=enum), says, structural=True)


def _describe(schema: dict[str, Any]) -> str:
    kind = {"object": "a JSON object", "array": "a JSON list"}.get(str(schema["type"]), "JSON")
    keys = schema.get("items", schema).get("required")
    if keys and "items" in schema:
        kind += " of objects"
    having = f" with {some(keys)}" if keys else ""
    return f"The output is {kind}{having}, and its values are of the usual kinds."


def _places(values: list[Any], path: str, word: str) -> Iterator[tuple[str, str, str]]:
    """The kind, JSONPath and name of each part that nearly all the values have."""

    def of(*types: type) -> list[Any]:
        found = [value for value in values if type(value) in types]
        return found if len(found) >= 0.95 * len(values) else []

    if texts := of(str):
        spaced = sum(len(text.split()) > 2 or len(text) > 30 for text in texts) > len(texts) / 4
        yield "prose" if spaced and not are_classes(Counter(texts)) else "word", path, word
    elif of(int, float, bool):
        yield "word" if of(bool) else "number", path, word
    elif lists := of(list):
        yield "list", path, word
        if items := [item for value in lists for item in value]:
            yield from _places(items, f"{path}[*]", word)
    elif objects := of(dict):
        for key, times in sorted(Counter(key for value in objects for key in value).items()):
            if times >= 0.95 * len(objects):
                step = (
                    f".{key}"
                    if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII)
                    else f"[{encode(key).decode()}]"
                )
                name = "-".join(re.findall(r"\w+", key.lower())) or word
                yield from _places([v[key] for v in objects if key in v], path + step, name)


def expected_classes(cases: Sequence[Case]) -> list[str]:
    """The values of `expected`, if every case has one and they are classes."""
    if any(case.expected in (None, "") or isinstance(case.expected, dict | list) for case in cases):
        return []
    seen = Counter(as_text(case.expected) for case in cases)
    return sorted(seen) if are_classes(seen) else []
