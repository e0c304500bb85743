"""Which checks apply to a case."""

import re
from collections import defaultdict
from collections.abc import Sequence
from unicodedata import normalize

from ..cases.case import Case
from ..checks.base import Check
from ..checks.evaluate import Evaluator, Miss
from ..common.jsontext import as_text
from ..common.language import caseless

Alike = dict[tuple[Evaluator, ...], list[int]]  # For some checks, the positions of their cases.
_TRAILING_ZEROS = re.compile(r"\A(-?\d+)(?:\.0+|(\.\d*[1-9])0+)\Z")


def when_values(check: Check) -> dict[str, set[str]]:
    """For each column of the check's `when`, its values as they are compared."""
    return {
        column: {_comparable(column, text) for text in ([v] if isinstance(v, str) else v)}
        for column, v in (check.when or {}).items()
    }


def when_cell(case: Case, column: str) -> str | None:
    """A cell as `when` compares it; None if it is blank or not one plain value."""
    return _comparable(column, cell_text(case, column) or "") or None


def _comparable(column: str, text: str) -> str:
    """A check that skipped "EN", "en " or 1.0 would pass them unseen. Ids are exact."""
    if column.casefold() == "id":
        return text
    return _TRAILING_ZEROS.sub(r"\1\2", caseless(normalize("NFKC", text).strip()))


def cell_text(case: Case, column: str) -> str | None:
    """A cell as text; None if it is not one plain value."""
    cell = case.get(column)
    return (
        None if cell is None or cell == "" or isinstance(cell, list | dict) else str(as_text(cell))
    )


def unusable(column: str, key: str) -> Miss:
    return Miss("error", f"its `{column}` cell, named by `{key}`, is empty or not one plain value")


class Scope:
    """Finds a case's checks through an index, so that a check for each case costs no more."""

    def __init__(self, evaluators: Sequence[Evaluator]) -> None:
        self._always = tuple(e for e in evaluators if not e.check.when)
        self._when = {e: when_values(e.check) for e in evaluators if e.check.when}
        self._readers: dict[str, list[Evaluator]] = defaultdict(list)
        self._index: dict[tuple[str, str | None], list[Evaluator]] = defaultdict(list)
        for evaluator, when in self._when.items():
            for column in when:
                self._readers[column].append(evaluator)
            column = "id" if "id" in when else next(iter(when))
            for value in when[column]:
                self._index[column, value].append(evaluator)

    def find(self, cases: Sequence[Case]) -> tuple[Alike, list[tuple[int, Evaluator, Miss]]]:
        """The cases that have the same checks, and each check for which a case cannot tell."""
        if not self._when:
            return {self._always: list(range(len(cases)))}, []
        alike: Alike = defaultdict(list)
        unclear = []
        for n, case in enumerate(cases):
            cells = {column: when_cell(case, column) for column in self._readers}
            blank = {
                evaluator: unusable(column, "when")
                for column, cell in cells.items()
                if cell is None
                for evaluator in self._readers[column]
                if self._allows(evaluator, cells)
            }
            chosen = tuple(
                evaluator
                for key in cells.items()
                for evaluator in self._index.get(key, ())
                if evaluator not in blank and self._allows(evaluator, cells)
            )
            alike[self._always + chosen].append(n)
            unclear += [(n, evaluator, miss) for evaluator, miss in blank.items()]
        return alike, unclear

    def _allows(self, evaluator: Evaluator, cells: dict[str, str | None]) -> bool:
        return all(
            cells[c] is None or cells[c] in values for c, values in self._when[evaluator].items()
        )
