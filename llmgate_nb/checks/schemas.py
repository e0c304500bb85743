"""JSON Schema validation that stays offline, counts steps and refuses hollow schemas.

A validator skips in silence a keyword that is misspelt or misplaced, and so lets anything pass.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import jsonschema_rs

from ..common.errors import LlmgateError, nearest
from ..common.jsontext import as_text, clip, parse, show
from .paths import Steps
from .patterns import MAX_STEPS, step_limit

UNLESS_LENIENT = "(`strict: false` allows it)"

_NOTES = (
    *("$schema", "$id", "id", "$comment", "title", "description", "default", "examples"),
    *("readOnly", "writeOnly", "deprecated", "definitions", "$defs"),
)
_DRAFT4 = (
    "$ref type enum format multipleOf minimum maximum exclusiveMinimum exclusiveMaximum "
    "minLength maxLength pattern items additionalItems minItems maxItems uniqueItems required "
    "minProperties maxProperties properties patternProperties additionalProperties dependencies "
    "allOf anyOf oneOf not"
)
_DRAFT6 = f"{_DRAFT4} const contains propertyNames contentEncoding contentMediaType"
_DRAFT7 = f"{_DRAFT6} if then else"
_DRAFT2019 = (
    f"{_DRAFT7} $anchor $vocabulary contentSchema dependentRequired dependentSchemas minContains "
    "maxContains unevaluatedItems unevaluatedProperties"
)
_KEYWORDS = {
    "Draft4Validator": set(_DRAFT4.split()),
    "Draft6Validator": set(_DRAFT6.split()),
    "Draft7Validator": set(_DRAFT7.split()),
    "Draft201909Validator": {*_DRAFT2019.split(), "$recursiveRef", "$recursiveAnchor"},
    "Draft202012Validator": {*_DRAFT2019.split(), "prefixItems", "$dynamicRef", "$dynamicAnchor"}
    - {"additionalItems"},
}
# Keywords that hold a schema or a list of them, and those that hold one under each name.
_ON_SAME_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_ON_PARTS = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
)
_NAMED_ON_SAME_VALUE = ("dependencies", "dependentSchemas")
_NAMED_ON_PARTS = ("properties", "patternProperties", "definitions", "$defs")

_KEYWORDS_OF_TYPE = {
    "object": "properties patternProperties additionalProperties unevaluatedProperties required "
    "propertyNames minProperties maxProperties dependencies dependentRequired dependentSchemas",
    "array": "items prefixItems additionalItems unevaluatedItems contains minItems maxItems "
    "uniqueItems",
    "string": "minLength maxLength pattern format",
    "number": "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
}
_TYPE_OF = {word: kind for kind, words in _KEYWORDS_OF_TYPE.items() for word in words.split()}
_PARTNERS = {
    "then": ("if",),
    "else": ("if",),
    "if": ("then", "else"),
    "minContains": ("contains",),
    "maxContains": ("contains",),
}


class Schema:
    def __init__(self, schema: Any, strict: bool) -> None:
        try:
            self._validator = jsonschema_rs.validator_for(
                schema,
                offline=True,
                validate_formats=True,
                ignore_unknown_formats=not strict,
                pattern_options=jsonschema_rs.FancyRegexOptions(backtrack_limit=MAX_STEPS),
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            place = "".join(f"/{step}" for step in getattr(error, "instance_path", ()))
            problem = clip(getattr(error, "message", str(error)), 240)
            raise LlmgateError(
                f"is not a valid JSON Schema{place and ' at '}{place}: {problem}"
            ) from None
        if strict and isinstance(schema, dict) and (fault := next(_unknown_keywords(schema), None)):
            raise LlmgateError(f"{fault} {UNLESS_LENIENT}")

    def accepts(self, value: Any) -> bool:
        if self._validator.is_valid(value):
            return True
        limit = jsonschema_rs.ValidationErrorKind.BacktrackLimitExceeded
        if any(isinstance(error.kind, limit) for error in self._validator.iter_errors(value)):
            raise step_limit()
        return False

    def objection(self, value: Any, root: str) -> str:
        """What is wrong with a value, after the path to it from `root`."""
        steps, message = self.first_fault(value)
        return f"{root}{''.join(map(_step, steps))}: {clip(message, 200)}"

    def first_fault(self, value: Any) -> tuple[Steps, str]:
        """Where a value does not fit, and how: of several faults, always the same one."""
        error = min(
            self._validator.iter_errors(value),
            key=lambda error: ([*map(_step, error.instance_path)], error.message),
        )
        return tuple(error.instance_path), error.message


def compile_schema(schema: Any, strict: bool) -> Schema:
    try:
        return _compiled(as_text(schema), strict)
    except TypeError as error:
        raise LlmgateError(f"is not JSON: {error}") from None


@lru_cache(maxsize=256)
def _compiled(text: str, strict: bool) -> Schema:
    return Schema(parse(text), strict)


def _step(step: str | int) -> str:
    return f".{step}" if isinstance(step, str) and step.isidentifier() else f"[{show(step)}]"


def _unknown_keywords(schema: dict[str, Any]) -> Iterator[str]:
    """Misspelt keywords, and those that the schema's draft ignores."""
    known = _KEYWORDS[jsonschema_rs.validator_cls_for(schema).__name__] | set(_NOTES)
    for part, where, _ in _parts(schema, "", None):
        for key in part:
            # Pydantic writes `discriminator` as a hint. The `oneOf` beside it does the checking.
            is_hint = key == "discriminator" and ("oneOf" in part or "anyOf" in part)
            if key not in known and not key.startswith("x-") and not is_hint:
                yield f"has the unknown keyword `{key}`{where}; {nearest(key, known)}"
            if "$ref" in part and "$anchor" not in known and key not in ("$ref", *_NOTES):
                yield f"has `{key}` beside `$ref`{where}, where this draft ignores it"
    if "required" in schema and "type" not in schema:
        yield "has `required` but no `type`, so any text or list passes; add `type: object`"


def idle_keywords(schema: Any) -> Iterator[str]:
    """Keywords that are spelt rightly, but do not apply where they stand."""
    if schema is True or (isinstance(schema, dict) and all(map(_is_note, schema))):
        yield "asks for nothing, so any JSON passes; describe the value, starting with its `type`"
    for part, where, types in _parts(schema, "", None):
        for key in part:
            wanted = _TYPE_OF.get(key)
            if wanted and types is None:
                yield f"has `{key}` but no `type`{where}, so a value of any other type passes; add `type: {wanted}`"
            elif wanted and types and wanted not in types:
                yield f"has `{key}`{where}, which applies only to `type: {wanted}`"
            elif key in _PARTNERS and not any(partner in part for partner in _PARTNERS[key]):
                yield f"has `{key}` but no `{_PARTNERS[key][0]}`{where}, so it is ignored"
            elif key == "additionalItems" and not isinstance(part.get("items"), list):
                yield f"has `additionalItems`{where}, which is ignored unless `items` is a list"


def _is_note(key: str) -> bool:
    return key in _NOTES or key.startswith("x-")


def _parts(
    schema: Any, place: str, inherited: set[str] | None
) -> Iterator[tuple[dict[str, Any], str, set[str] | None]]:
    """Each schema within a schema, with words for its place and the types that it allows."""
    if isinstance(schema, list):
        for index, item in enumerate(schema):
            yield from _parts(item, f"{place}/{index}", inherited)
    if not isinstance(schema, dict):
        return
    types = _types(schema, inherited)
    yield schema, f" at {place}" if place else "", types
    # Under a condition or a second rule for the same value, a type may be given elsewhere.
    for_parts: set[str] | None = None if inherited is None else set()
    for key, value in schema.items():
        if key in _ON_SAME_VALUE:
            is_test = key in ("if", "not", "then", "else")
            yield from _parts(value, f"{place}/{key}", (types or set()) if is_test else types)
        elif key in _ON_PARTS:
            is_test = key in ("propertyNames", "contains")
            yield from _parts(value, f"{place}/{key}", set() if is_test else for_parts)
        elif key in _NAMED_ON_SAME_VALUE + _NAMED_ON_PARTS and isinstance(value, dict):
            given = types if key in _NAMED_ON_SAME_VALUE else for_parts
            for name, inner in value.items():
                yield from _parts(inner, f"{place}/{key}/{name}", given)


def _types(schema: dict[str, Any], inherited: set[str] | None) -> set[str] | None:
    """None where nothing limits the type, and an empty set where something does, but not here."""
    if "type" in schema:
        named = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        return {"number" if name == "integer" else name for name in named}
    if inherited is None and _limits_type(schema):
        return set()
    return inherited


def _limits_type(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return schema is False
    if any(key in schema for key in ("type", "enum", "const", "$ref", "$dynamicRef")):
        return True
    choices = (schema[key] for key in ("anyOf", "oneOf") if key in schema)
    return any(map(_limits_type, schema.get("allOf", ()))) or any(
        all(map(_limits_type, choice)) for choice in choices
    )
