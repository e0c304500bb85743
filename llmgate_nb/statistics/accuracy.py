"""The app against `expected`, class by class."""

from collections import Counter
from collections.abc import Sequence

from ..cases.case import Case
from ..cases.references import has_cell
from ..checks.paths import compile_path
from ..common.errors import LlmgateError, count
from ..common.jsontext import Row
from ..common.table import Rows
from .answers import answers
from .intervals import rate
from .result import EstimateTable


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
        found = answers(known, path or "$")
        pairs = [(expected, answer) for _, expected, answer in found]
        self._path, self._without_part = path, len(known) - len(found)
        self._nulls = sum(case.expected is None for case in known)
        self._counts = Counter(pairs)
        self._without = len(cases) - len(known)
        self.classes = sorted({expected for expected, _ in pairs})
        self.overall = rate(sum(expected == answer for expected, answer in pairs), len(pairs))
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
            {"expected": e, "answer": a, "cases": n} for (e, a), n in sorted(self._counts.items())
        )

    def _entries(self) -> list[Row]:
        wanted: Counter[str] = Counter()
        given: Counter[str] = Counter()
        for (expected, answer), cases in self._counts.items():
            wanted[expected] += cases
            given[answer] += cases
        return [
            {
                "class": name,
                "precision": rate(right, given[name]),
                "recall": rate(right, wanted[name]),
            }
            for name in self.classes
            for right in [self._counts[name, name]]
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
