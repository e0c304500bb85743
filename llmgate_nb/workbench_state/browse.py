"""Filter and sort cases by any column, score, label or check result."""

import math
import operator
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..cases.case import ROLES, traffic_columns
from ..cases.conversation import transcript
from ..common.errors import LlmgateError
from ..common.search import Query, folded
from ..statistics.scores import Mask, ScoreTable
from .check_runner import CheckResults
from .state import WorkbenchState

NONE = "(none)"
_FEW = 30
_SIGN = re.compile(r"^\s*(<=|>=|!=|==|<|>|=)")
_OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
}


class Browser:
    """A field is `column:NAME`, `score:JUDGE`, `judge:JUDGE`, `check:ID` or `checks:`."""

    def __init__(self, state: WorkbenchState) -> None:
        self._state = state

    @cached_property
    def _columns(self) -> list[str]:
        cases = self._state.cases
        roles = [r for r in ROLES if r == "label" or any(c.get(r) not in (None, []) for c in cases)]
        others = (name for case in cases for name in (*case.extra, *traffic_columns(case)))
        return [*roles, *dict.fromkeys(others)]

    def fields(self, checks: Sequence[str]) -> dict[str, str]:
        """Each with its title."""
        fields = {f"column:{name}": name for name in self._columns}
        for judge in self._state.tables:
            fields[f"judge:{judge}"] = f"{judge}: opinion"
            fields[f"score:{judge}"] = f"{judge}: mean score"
        fields |= {"checks:": "ticked checks"} if checks else {}
        return fields | {f"check:{name}": f"check {name}" for name in checks}

    def cells(
        self, field: str, results: Mapping[str, CheckResults], tables: Mapping[str, ScoreTable]
    ) -> list[Any]:
        """Text or a number for each case; None where it has none."""
        state = self._state
        kind, _, name = field.partition(":")
        if field == "column:label":
            return [
                "stale" if s else c.label for c, s in zip(state.cases, state.stale, strict=True)
            ]
        if kind == "column":
            return [_cell(case.get(name)) for case in state.cases]
        if kind == "score":
            means = tables[name].means.round(6).tolist()
            return [None if math.isnan(mean) else mean for mean in means]
        if kind == "judge":
            opinions = tables[name].opinions
            return _named(
                {"flips": opinions.flips, "pass": opinions.passes, "fail": opinions.fails}
            )
        names = [name] if name else [pick.id for pick in state.choices.picks if pick.ticked]
        found = [results[name] for name in names if name in results]
        fails, applies = state.union(r.fails for r in found), state.union(r.applies for r in found)
        return _named({"fail": fails, "pass": applies})


def options(cells: Sequence[Any]) -> dict[str, int] | None:
    """Each value with its count, if there are few enough to pick from."""
    if len(seen := Counter(cells)) > _FEW or any(
        isinstance(cell, float) or len(str(cell)) > 60 for cell in seen
    ):
        return None
    if len(seen) > 5 and all(cell is None or _number(cell) is not None for cell in seen):
        return None
    return dict(sorted(Counter(map(_spelt, cells)).items()))


def matching(cells: Sequence[Any], wanted: str) -> Mask:
    """One of the options; or a comparison such as `< 0.5`; or else words to search for."""
    if options(cells) or wanted == NONE:
        return np.array([_spelt(cell) == wanted for cell in cells])
    numbers = [_number(cell) for cell in cells]
    has_numbers = any(number is not None for number in numbers)
    has_text = any(n is None and c not in (None, "") for c, n in zip(cells, numbers, strict=True))
    sign, rest = _SIGN.match(wanted), _SIGN.sub("", wanted)
    limit = _number(rest)
    if has_numbers and limit is not None and (sign or not has_text):
        holds = _OPERATORS[sign[1] if sign else "="]
        return np.array([n is not None and holds(n, limit) for n in numbers])
    if has_numbers and not has_text:
        raise LlmgateError("it holds numbers. Type one number, or one comparison such as < 0.5")
    query = Query(wanted)
    found = np.array([query.is_in(folded(_spelt(cell))) for cell in cells])
    if sign and limit is not None and not found.any():
        raise LlmgateError("it holds no numbers to compare. Type a part of its text")
    return found


def ordered(rows: Sequence[int], cells: Sequence[Any], *, descending: bool) -> list[int]:
    """As numbers if all are; cases with no value come last either way."""
    having = [row for row in rows if cells[row] is not None]
    numeric = all(_number(cells[row]) is not None for row in having)
    keys: dict[int, Any] = {
        row: _number(cells[row]) if numeric else str(cells[row]).casefold() for row in having
    }
    return sorted(having, key=keys.__getitem__, reverse=descending) + [
        r for r in rows if r not in keys
    ]


def _cell(cell: Any) -> Any:
    if cell is None or cell == []:
        return None
    return cell if type(cell) in (str, int, float) else transcript(cell)


def _named(masks: Mapping[str, Mask]) -> list[Any]:
    return [name or None for name in np.select(list(masks.values()), list(masks), "").tolist()]


def _spelt(cell: Any) -> str:
    return NONE if cell is None or cell == "" else str(cell)


def _number(cell: Any) -> float | None:
    try:
        return number if math.isfinite(number := float(cell)) else None
    except (TypeError, ValueError, OverflowError):
        return None
