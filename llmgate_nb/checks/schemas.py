"""JSON Schema validation that stays offline, counts steps and refuses hollow schemas."""

from functools import lru_cache
from typing import Any

import jsonschema_rs

from ..common.errors import LlmgateError
from ..common.jsontext import as_text, clip, parse, show
from .paths import Steps
from .patterns import MAX_STEPS, step_limit
from .schema_faults import unknown_keywords

UNLESS_LENIENT = "(`strict: false` allows it)"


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
        if strict and isinstance(schema, dict) and (fault := next(unknown_keywords(schema), None)):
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
