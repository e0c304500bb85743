"""The app against `expected`, class by class."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ..cases.case import Case
from ..cases.inputs import inputs_by_id
from ..cases.references import has_cell
from ..checks.paths import compile_path
from ..common.errors import LlmgateError, count
from ..common.jsontext import Row
from ..common.table import Rows
from .answers import answers
from .intervals import Rate, clustered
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
