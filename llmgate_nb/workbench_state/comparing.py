"""The Compare view's figures: the leaderboard, and each variant's outputs input by input."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..cases.case import Case
from ..cases.variants import VARIANT
from ..common.errors import LlmgateError
from ..common.jsontext import as_text
from ..gate.results import Results
from ..statistics.leaderboard import Leaderboard, measures_for
from ..statistics.measures import Measure, of_judge, of_labels
from ..statistics.paired import InputScore
from ..statistics.prices import Prices
from ..statistics.scores import ScoreTable
from ..statistics.split import MODEL, Split

_MOST_VALUES = 100


class Cell(NamedTuple):
    """One variant's outputs for one input."""

    cases: Sequence[Case]
    score: InputScore | None
    example: Case  # The one to show: the worst, since that explains a failure.

    @property
    def side(self) -> str | None:
        """Whether all its measured outputs "pass", all "fail", or it is "mixed"."""
        if self.score is None or not self.score.outputs:
            return None
        if self.score.passed == self.score.outputs:
            return "pass"
        return "mixed" if self.score.passed else "fail"


class InputRow(NamedTuple):
    first: Case  # Any variant's, to show what was asked.
    cells: Mapping[str, Cell]  # By variant, for those that have this input.

    def passing(self) -> int:
        return sum(cell.side == "pass" for cell in self.cells.values())

    def cases(self) -> list[Case]:
        return [case for cell in self.cells.values() for case in cell.cases]


class Compared(NamedTuple):
    board: Leaderboard | None
    refusal: str  # Why there is no leaderboard.
    names: list[str]  # The best first.
    rows: list[InputRow]


def columns_to_compare(cases: Sequence[Case]) -> list[str]:
    """Those whose values answer the same inputs, `variant` and `model` first."""
    found = []
    columns = dict.fromkeys([VARIANT, MODEL, *(name.casefold() for name in cases[0].extra)])
    for column in columns:
        cells = [case.get(column) for case in cases]
        is_named = all(cell is None or isinstance(cell, str) for cell in cells)
        if not (is_named or column in (VARIANT, MODEL)):
            continue
        if 1 < len(set(map(as_text, cells))) <= _MOST_VALUES:
            try:
                split = Split(cases, column)
            except LlmgateError:
                continue
            # Such as `finish_reason`, which differs among the samples of a few inputs.
            if column in (VARIANT, MODEL) or 2 * len(split.shared) > len(split.inputs):
                found.append(column)
    return found


def compare(
    cases: Sequence[Case],
    by: str,
    tables: Mapping[str, ScoreTable],
    results: Results,
    target: str,
    prices: Prices,
) -> Compared:
    """`target` is "labels", "checks", or "judge:" and an id. Any other means the usual choice."""
    split = Split(cases, by)
    opinions = {"labels": of_labels(cases)}
    opinions |= {f"judge:{name}": of_judge(table) for name, table in tables.items()}
    measure: Measure | None = None
    try:
        measures = measures_for(
            cases,
            [*opinions.values()],
            results,
            "checks" if target == "checks" else opinions.get(target),
        )
        board, refusal, measure = Leaderboard(split, measures, prices), "", measures.target
    except LlmgateError as error:  # The outputs are still worth reading side by side.
        board, refusal = None, str(error)
    rows = []
    for name in split.inputs:
        cells = {
            variant: _cell(inputs[name], measure)
            for variant, inputs in split.cases.items()
            if name in inputs
        }
        rows.append(InputRow(next(iter(cells.values())).cases[0], cells))
    names = [row.variant for row in board] if board else list(split.cases)
    return Compared(board, refusal, names, rows)


def _cell(cases: Sequence[Case], measure: Measure | None) -> Cell:
    if measure is None:
        return Cell(cases, None, cases[0])
    worst = min(cases, key=lambda case: measure.on_input([case]).most)
    return Cell(cases, measure.on_input(cases), worst)
