"""JSON Schema validation that stays offline, counts steps and refuses hollow schemas."""

from functools import lru_cache
from typing import Any

import jsonschema_rs

from ..common.errors import LlmgateError, nearest
from ..common.jsontext import as_text, clip, parse, show
from .patterns import MAX_STEPS, step_limit

_ONE = "additionalProperties not if then else contains propertyNames items"
_MANY = "allOf anyOf oneOf prefixItems"
_NAMED = "properties patternProperties definitions $defs dependencies dependentSchemas"
_APPLIED = f"{_ONE} {_MANY} additionalItems unevaluatedItems unevaluatedProperties".split()
_NOTES = "$schema $id id $comment title description default examples readOnly writeOnly deprecated definitions $defs"
_DRAFT4 = (
    f"{_NOTES} $ref type enum format multipleOf minimum maximum exclusiveMinimum exclusiveMaximum "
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
        if strict and isinstance(schema, dict):
            _refuse_ignored(schema, _KEYWORDS[jsonschema_rs.validator_cls_for(schema).__name__], "")
            if "required" in schema and "type" not in schema:
                raise _hollow(
                    "has `required` but no `type`, so any text or list passes; add `type: object`"
                )

    def accepts(self, value: Any) -> bool:
        if self._validator.is_valid(value):
            return True
        limit = jsonschema_rs.ValidationErrorKind.BacktrackLimitExceeded
        if any(isinstance(error.kind, limit) for error in self._validator.iter_errors(value)):
            raise step_limit()
        return False

    def objection(self, value: Any, root: str) -> str:
        """What is wrong with a value: of several faults, always the same one."""
        place, message = min(
            ([*map(_step, error.instance_path)], error.message)
            for error in self._validator.iter_errors(value)
        )
        return f"{root}{''.join(place)}: {clip(message, 200)}"


def compile_schema(schema: Any, strict: bool) -> Schema:
    try:
        return _compiled(as_text(schema), strict)
    except TypeError as error:
        raise LlmgateError(f"is not JSON: {error}") from None


@lru_cache(maxsize=256)
def _compiled(text: str, strict: bool) -> Schema:
    return Schema(parse(text), strict)


def _refuse_ignored(schema: Any, known: set[str], place: str) -> None:
    """A validator skips what it does not know, so a misspelt keyword would pass everything."""
    if isinstance(schema, list):
        for index, item in enumerate(schema):
            _refuse_ignored(item, known, f"{place}/{index}")
    if not isinstance(schema, dict):
        return
    where = f" at {place}" if place else ""
    for key, value in schema.items():
        if key not in known and not key.startswith("x-"):
            raise _hollow(f"has the unknown keyword `{key}`{where}; {nearest(key, known)}")
        if "$ref" in schema and "$anchor" not in known and key not in ("$ref", *_NOTES.split()):
            raise _hollow(f"has `{key}` beside `$ref`{where}, where this draft ignores it")
        if key in _APPLIED:
            _refuse_ignored(value, known, f"{place}/{key}")
        elif key in _NAMED.split() and isinstance(value, dict):
            for name, inner in value.items():
                _refuse_ignored(inner, known, f"{place}/{key}/{name}")


def _hollow(problem: str) -> LlmgateError:
    return LlmgateError(f"{problem} (`strict: false` allows it)")


def _step(step: str | int) -> str:
    return f".{step}" if isinstance(step, str) and step.isidentifier() else f"[{show(step)}]"
