"""For accuracy: each case's expected answer and the app's, as the names of two classes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import UNSET

from ..cases.case import Case
from ..checks.comparison import Expected, Rules, spelt_data
from ..checks.evaluate import select
from ..checks.paths import compile_path
from ..common.errors import LlmgateError
from ..common.jsontext import NotJson, as_text, encode_sorted

CRASHED = "(no output)"
UNREADABLE = "(unreadable)"


class Answer(NamedTuple):
    """The two names are the same only if the app is right."""

    case: Case
    expected: str
    given: str


def answers(cases: Sequence[Case], path: str) -> list[Answer]:
    """If `expected` has the output's shape, the path is followed in both.

    A case whose `expected` then has nothing at the path is left out.
    """
    wholes = [_expected(case) for case in cases]
    parts = [_part(case, whole, path) for case, whole in zip(cases, wholes, strict=True)]
    has_parts = any(part is not UNSET for part in parts)
    if not has_parts and path != "$":
        _refuse_other_shapes(cases, wholes, path)
    found = []
    for case, whole, part in zip(cases, wholes, parts, strict=True):
        if part is not UNSET:
            found.append(_answer(case, path, part, is_cell=False))
        elif not (has_parts and isinstance(whole, dict | list)):
            found.append(_answer(case, path, whole, is_cell=True))
    return found


def _expected(case: Case) -> Any:
    try:
        return spelt_data(case.expected)
    except LlmgateError as error:
        raise LlmgateError(f"case {case.id}: in `expected`, {error}") from None


def _part(case: Case, whole: Any, path: str) -> Any:
    selected = compile_path(path)(whole) if isinstance(whole, dict | list) else []
    if len(selected) > 1:
        raise LlmgateError(
            f"case {case.id}: {path} selects {len(selected)} values in `expected`, and accuracy "
            "needs one; study.fields() counts the items of lists"
        )
    return selected[0][2] if selected else UNSET


def _refuse_other_shapes(cases: Sequence[Case], wholes: list[Any], path: str) -> None:
    """An accuracy of 0 would blame the app for a slip in the path."""
    are_objects = all(isinstance(whole, dict) for whole in wholes if whole is not None)
    if are_objects and not any(isinstance(_given(case, path, {}), dict) for case in cases):
        raise LlmgateError(
            f"`expected` holds objects, but {path} selects nothing in them, and no object in an "
            "output; study.fields() lists their fields"
        )


def _answer(case: Case, path: str, expected: Any, *, is_cell: bool) -> Answer:
    """An output that gives no one answer is a wrong answer, never a dropped row."""
    name = _name(expected)
    if case.output is None:
        return Answer(case, name, CRASHED)
    given = _given(case, path, expected)
    if given is UNSET:
        return Answer(case, name, UNREADABLE)
    # As for the check `equals`, a whole cell that holds 3 stands for "3" too.
    is_spelt_so = is_cell and expected is not None and as_text(given) == as_text(expected)
    if is_spelt_so or not Expected(expected, Rules(), is_cell=is_cell).mismatches(given):
        return Answer(case, name, name)
    if _name(given) == name:
        return Answer(case, name, f"{name} ({'text' if isinstance(given, str) else 'not text'})")
    return Answer(case, name, _name(given))


def _given(case: Case, path: str, expected: Any) -> Any:
    """The app's one answer, or UNSET."""
    try:
        if path == "$":
            return _whole_output(case, expected)
        views = select(case, "output", path)
    except LlmgateError:
        return UNSET
    return views[0].value if len(views) == 1 else UNSET


def _whole_output(case: Case, expected: Any) -> Any:
    """Its text where text is expected, and otherwise its JSON."""
    [view] = select(case, "output", None)
    if view.text is None and isinstance(expected, dict | list):
        return view.root("$")  # The app's own JSON, which only looks like a model's messages.
    text = view.read()
    try:
        data = view.parsed()
    except NotJson:
        return text
    if not isinstance(expected, str):
        return data
    return data if isinstance(data, str) and text != expected else text


def _name(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else encode_sorted(value).decode()
