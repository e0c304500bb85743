"""Checks on JSON. For these, text that does not parse is a plain no."""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import UNSET, UnsetType

from ..common.errors import LlmgateError
from ..common.jsontext import MAX_DEPTH, NotJson, RepeatedKey, parse
from .base import Ask, Check, ValueCheck, doc
from .paths import Steps
from .schemas import UNLESS_LENIENT, compile_schema, idle_keywords
from .view import Unreadable, View

MAX_FALSE_STARTS = 1000
_START = re.compile(r'\{\s*["}]|\[\s*(?:[-0-9"\[\]{]|true|false|null)')
_scan = json.JSONDecoder().raw_decode


class IsJson(Check, frozen=True, kw_only=True, tag="is-json"):
    """The whole text is one JSON value, with no code fence or words around it.

    Example:
        >>> check = lg.checks.IsJson()
        >>> lg.assert_passes('{"total": 9}', check)
        >>> lg.assert_passes("Total: 9", check)
        Traceback (most recent call last):
        AssertionError: is-json: output is not JSON (invalid character (byte 0)): "Total: 9"
    """

    def _ask(self, value: Any) -> Ask:
        return lambda view: not _parse_fault(view)

    def _reason(self, view: View, value: Any) -> str:
        return _parse_fault(view) or f"{view.name} is JSON: {view.quoted()}"


class SchemaCheck(ValueCheck, frozen=True, kw_only=True):
    value: dict[str, Any] | bool | UnsetType = UNSET
    strict: Annotated[
        bool,
        doc(
            "Refuses unknown keywords and formats. Keywords that cannot apply get a warning, "
            "or an error if you write `strict: true` out."
        ),
    ] = True

    def _warnings(self, value: Any) -> list[str]:
        if value is UNSET or not self.strict:
            return []
        return [f"{fault} {UNLESS_LENIENT}" for fault in idle_keywords(value)]


class JsonSchema(SchemaCheck, frozen=True, kw_only=True, tag="json-schema"):
    """It is JSON that fits the schema `value`. Formats such as `date` are checked too.

    Args:
        value: The JSON Schema.

    Example:
        >>> check = lg.checks.JsonSchema(value={"type": "object", "required": ["total"]})
        >>> lg.assert_passes({"total": 9}, check)
        >>> lg.assert_passes({"sum": 9}, check)
        Traceback (most recent call last):
        AssertionError: json-schema: $: "total" is a required property
    """

    def _ask(self, value: Any) -> Ask:
        accepts = compile_schema(value, self.strict).accepts

        def ask(view: View) -> bool:
            try:
                return accepts(view.json())
            except NotJson:
                return False

        return ask

    def _reason(self, view: View, value: Any) -> str:
        if self.negate:
            return f"{view.name} fits the forbidden schema: {view.quoted()}"
        if not view.selected and (fault := _parse_fault(view)):
            return fault
        return compile_schema(value, self.strict).objection(
            view.json(), view.name if view.selected else "$"
        )

    def _steps(self, view: View, value: Any) -> Steps:
        if self.negate or (not view.selected and _parse_fault(view)):
            return view.steps
        inside, _ = compile_schema(value, self.strict).first_fault(view.json())
        return view.steps + inside


class ContainsJson(SchemaCheck, frozen=True, kw_only=True, tag="contains-json"):
    """The text holds a whole JSON object or list; with a `value`, one that fits that schema.

    Args:
        value: A JSON Schema. Default: any object or list will do.

    Example:
        >>> check = lg.checks.ContainsJson()
        >>> lg.assert_passes('Here it is: {"total": 9}', check)
        >>> lg.assert_passes("The total is 9.", check)
        Traceback (most recent call last):
        AssertionError: contains-json: output holds no JSON: "The total is 9."
    """

    _needs_value = False

    def _ask(self, value: Any) -> Ask:
        accepts = compile_schema(True if value is UNSET else value, self.strict).accepts
        return lambda view: any(map(accepts, _embedded(view.written or view.read())))

    def _reason(self, view: View, value: Any) -> str:
        fitting = "" if value is UNSET else " that fits the schema"
        return f"{view.name} holds {'' if self.negate else 'no '}JSON{fitting}: {view.quoted()}"


def _parse_fault(view: View) -> str | None:
    try:
        view.parsed()
    except NotJson as error:
        return str(error)
    return None


def _embedded(text: str) -> Iterator[Any]:
    """The outermost objects and lists. The whole parts of a broken one do not count."""
    at = counted = unclosed = false_starts = 0
    while start := _START.search(text, at):
        gap, counted = text[counted : start.start()], start.start()
        unclosed = max(0, unclosed + gap.count("{") - gap.count("}"))
        try:
            at = _scan(text, start.start())[1]
        except json.JSONDecodeError as error:
            at = max(error.pos, start.start() + 1)
            false_starts += 1
            if false_starts > MAX_FALSE_STARTS:
                raise LlmgateError(
                    f"JSON starts and breaks off more than {MAX_FALSE_STARTS:,} times"
                ) from None
        except RecursionError:
            raise LlmgateError(f"JSON is nested more than {MAX_DEPTH} levels deep") from None
        else:
            counted = at
            if not (unclosed and gap.rstrip().endswith((":", ",", "["))):
                try:
                    yield parse(text[start.start() : at])
                except RepeatedKey as error:
                    raise Unreadable(f"the text holds JSON in which {error}") from None
                except NotJson:
                    continue
