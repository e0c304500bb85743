"""The check for extraction: the output's JSON against the expected JSON."""

import math
import re
from typing import Annotated, Any

from msgspec import UNSET

from ..cases.case import Case
from ..cases.references import column_of, referenced
from ..common.errors import FieldError, LlmgateError, some
from ..common.jsontext import NotJson, as_data, show
from ..common.spec import Word
from .base import Ask, ValueCheck, doc
from .comparison import Compared, Expected, Rules, spelt_data
from .paths import Steps, compile_path, path_of
from .view import Unreadable, View

_MOST_QUOTED = 5
_MOST_NAMED = 100
_PADDED_NUMBER = re.compile(r"-?[0-9]+\.[0-9]+0")
_OPENS_DATA = re.compile(r"""\s*[{\[]\s*["'{\[]""")


class Matches(ValueCheck, frozen=True, kw_only=True, tag="matches"):
    """It is JSON with the fields and values of `value`, and no other fields.

    Types count, so `1` is neither `true` nor `"1"`. Null is a value, and not the same as an absent key.
    Args:
        value: The expected JSON.

    Example:
        >>> check = lg.checks.Matches(value={"total": 9.5, "due": None}, tolerance=0.01)
        >>> lg.assert_passes({"due": None, "total": 9.499}, check)
        >>> lg.assert_passes({"total": 95}, check)
        Traceback (most recent call last):
        AssertionError: matches: $.total is 95, not 9.5; $.due is missing (expected null)
    """

    value: Any = UNSET
    tolerance: Annotated[float, doc("How far a number may be from the expected one.", ge=0)] = 0
    unordered: Annotated[bool, doc("Takes the items of each list in any order.")] = False
    ignore: Annotated[
        list[Word],
        doc("JSONPaths of fields to leave out on both sides. `$` is the value that is compared."),
    ] = []
    ignore_case: Annotated[bool, doc("Ignores letter case in values, but not in keys.")] = False

    def __post_init__(self) -> None:
        # Before the base class, which tries `value` with these paths. It also checks their type.
        for path in self.ignore if isinstance(self.ignore, list | tuple) else ():
            _refuse_bad_ignore(str(path))
        super().__post_init__()
        if math.isinf(self.tolerance):
            raise FieldError("tolerance", "is infinite; to leave a number out, use `ignore`")

    def _ask(self, value: Any) -> Ask:
        expected = self._expected(value)
        return lambda view: not expected.mismatches(readable_json(view))

    def _reason(self, view: View, value: Any) -> str:
        if self.negate:
            return f"{view.name} matches the forbidden value: {view.quoted()}"
        found = self._expected(value).mismatches(readable_json(view))
        named = [(path_of(view.steps + place.steps), place) for place in found]
        parts = [f"{name} {_fault(place)}" for name, place in named[:_MOST_QUOTED]]
        if others := [name for name, _ in named[_MOST_QUOTED:]]:
            parts.append(f"also different: {some(others, _MOST_NAMED)}")
        return "; ".join(parts)

    def _steps(self, view: View, value: Any) -> Steps:
        if self.negate:
            return view.steps
        first = self._expected(value).mismatches(readable_json(view))[0]
        return view.steps + (first.steps[:-1] if first.found is UNSET else first.steps)

    def _expected(self, value: Any) -> Expected:
        if self.value is not UNSET:
            return _written(self)
        return _taken(self, value, is_cell=self.value_from is not None)


def expected_of(check: Matches, case: Case) -> Expected:
    """What the check holds this case against."""
    source = check.value_from
    if source is None:
        return _written(check)
    return _taken(check, referenced(case, source), is_cell=column_of(case, source) == source)


def _written(check: Matches) -> Expected:
    try:
        value = as_data(check.value)
    except LlmgateError:
        raise LlmgateError("is not JSON") from None
    # A gate file keeps `value: 9.90` as text. As for `equals`, it stands for the number too.
    is_cell = isinstance(value, str) and bool(_PADDED_NUMBER.fullmatch(value))
    return Expected(value, _rules(check), is_cell=is_cell)


def _taken(check: Matches, value: Any, *, is_cell: bool) -> Expected:
    # The text "12345" may be a postcode, so it stands for a number only under a `tolerance`.
    spells_data = is_cell and (spelt_data(value) is not value or check.tolerance > 0)
    expected = Expected(value, _rules(check), is_cell=spells_data)
    if is_cell and isinstance(expected.value, str) and _OPENS_DATA.match(expected.value):
        raise LlmgateError(f"starts as JSON does, but is not valid JSON: {show(value)}")
    return expected


def readable_json(view: View) -> Any:
    """Text that is not JSON has no fields to compare, so it fails a negated check too."""
    try:
        return view.json()
    except NotJson as error:
        raise Unreadable(str(error)) from None


def _rules(check: Matches) -> Rules:
    return Rules(check.tolerance, check.unordered, check.ignore, check.ignore_case)


def _refuse_bad_ignore(path: str) -> None:
    if path == "$":
        raise FieldError("ignore", "has `$`, which leaves nothing to compare")
    try:
        compile_path(path)
    except LlmgateError as error:
        raise FieldError("ignore", f"has {show(path)}, which {error}") from None


def _fault(place: Compared) -> str:
    if place.found is UNSET:
        return f"is missing (expected {_quoted(place.expected)})"
    if place.expected is UNSET:
        return f"is extra ({_quoted(place.found)})"
    return f"is {_quoted(place.found)}, not {_quoted(place.expected)}"


def _quoted(value: Any) -> str:
    return show(value, 60)
