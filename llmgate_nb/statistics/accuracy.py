"""The app against `expected`, class by class."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import UNSET

from ..cases.case import Case
from ..cases.inputs import inputs_by_id
from ..cases.references import has_cell
from ..checks.comparison import Expected, Rules, spelt_data
from ..checks.evaluate import select
from ..checks.paths import compile_path
from ..common.errors import LlmgateError, count
from ..common.jsontext import NotJson, Row, as_text, encode_sorted
from ..common.table import Rows
from .intervals import Rate, clustered
from .result import EstimateTable

CRASHED = "(no output)"
UNREADABLE = "(unreadable)"


class Accuracy(EstimateTable):
    """A row for each class. `overall` is the accuracy, `confusion` the counts, `mistakes` the cases."""

    def __init__(self, cases: Sequence[Case], path: str | None) -> None:
        try:
            compile_path(path or "$")
        except LlmgateError as error:
            raise LlmgateError(f"the path {error}") from None
        known = [case for case in cases if has_cell(case, "expected") and case.expected != ""]
        if all(case.expected is None for case in known):
            raise LlmgateError(
                "no case has `expected`; map the column of right answers with columns={'expected': NAME}"
            )
        found = _answers(known, path or "$")
        pairs = [(expected, answer) for _, expected, answer in found]
        self._path, self._without_part = path, len(known) - len(found)
        self._nulls = sum(case.expected is None for case in known)
        self._without = len(cases) - len(known)
        self.classes = sorted({expected for expected, _ in pairs})
        self._right = [expected == answer for expected, answer in pairs]
        inputs = inputs_by_id(cases)
        self._pairs, self._inputs = pairs, [inputs[case.id] for case, _, _ in found]
        self.overall = clustered(self._right, self._inputs)
        self.mistakes = Rows(
            {
                "id": case.id,
                "expected": expected,
                "answer": answer,
                "input": case.input,
                "output": case.output,
            }
            for case, expected, answer in found
            if expected != answer
        )

    @property
    def confusion(self) -> Rows:
        """A row for each pair of `expected` and `answer` that occurs, with its number of `cases`."""
        return Rows(
            {"expected": e, "answer": a, "cases": n}
            for (e, a), n in sorted(Counter(self._pairs).items())
        )

    def _entries(self) -> list[Row]:
        wanted, given = defaultdict(list), defaultdict(list)
        for row, (expected, answer) in enumerate(self._pairs):
            wanted[expected].append(row)
            given[answer].append(row)

        def right_among(rows: list[int]) -> Rate:
            return clustered([self._right[n] for n in rows], [self._inputs[n] for n in rows])

        return [
            {"class": c, "precision": right_among(given[c]), "recall": right_among(wanted[c])}
            for c in self.classes
        ]

    def _notes(self) -> list[str]:
        notes = [f"Accuracy: {self.overall}."]
        if self._without:
            notes.append(f"Left out: {count(self._without, 'case')} with no `expected`.")
        if self._without_part:
            left_out = count(self._without_part, "case")
            notes.append(f"Left out: {left_out} whose `expected` has nothing at {self._path}.")
        if self._nulls:
            notes.append(
                f"Null counts as the right answer of {count(self._nulls, 'case')}. "
                "If the answer is unknown, leave `expected` out."
            )
        return notes


class Answer(NamedTuple):
    """The two names are the same only if the app is right."""

    case: Case
    expected: str
    given: str


def _answers(cases: Sequence[Case], path: str) -> list[Answer]:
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
