"""One output of the app."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..common.errors import some
from ..common.jsontext import as_text, fingerprint

ROLES = ("id", "input", "output", "expected", "contexts", "tools", "label", "group")
# With several samples of each input, `record` puts the input's id in this column.
SAMPLE_OF = "sample_of"

_ROLES = frozenset(ROLES)
_FIGURE = re.compile(r"[-\d\s.,%$€£¥]*|=.*")
_TOTAL = re.compile(
    r"(?i)(?:(?:grand |sub-?)?totals?|sum|average|mean|count|gesamt|summe|totale|totaal|合計|合计|总计)"
    r"(?: \d+| rows?| cases?)?:?"
)


class Case(Struct, frozen=True, kw_only=True, repr_omit_defaults=True):
    """One output of the app, with what it was asked and given.

    An `output` of None means that the app crashed. Columns with no role are in `extra`.

        Case(id="t-1", input="Where is my parcel?", output="It ships today.")
    """

    id: str = ""
    input: Any = None
    output: Any = None
    expected: Any = None
    contexts: list[str] = []
    tools: Any = None
    label: str | None = None
    group: str | None = None
    extra: dict[str, Any] = {}

    def get(self, column: str) -> Any:
        """The cell of a column, named in any letter case; None if the case has none."""
        if column in _ROLES:
            return getattr(self, column)
        folded = column.casefold()
        if folded in ROLES:
            return getattr(self, folded)
        if column in self.extra:
            return self.extra[column]
        return next((cell for name, cell in self.extra.items() if name.casefold() == folded), None)


class RowNumber(str):
    """The id of a case that has none of its own. It moves when rows do, so nothing may store it."""

    __slots__ = ()


def to_row(case: Case) -> dict[str, Any]:
    """The case as a row of a file, without the roles that it leaves empty."""
    row = {role: getattr(case, role) for role in ROLES} | {"id": str(case.id)}
    kept = {role: cell for role, cell in row.items() if role == "output" or cell is not None}
    if not case.contexts:
        del kept["contexts"]
    return kept | case.extra


def with_ids(cases: Iterable[Case]) -> list[Case]:
    """An id made from the input outlives a new recording and a new order."""
    seen: Counter[str] = Counter()
    named = []
    for case in cases:
        if isinstance(case.id, RowNumber):
            other = case.extra if case.output is None else case.output
            name = f"c-{fingerprint(other if case.input is None else [case.input, case.contexts])[:10]}"
            seen[name] += 1
            case = replace(case, id=name if seen[name] == 1 else f"{name}-{seen[name]}")
        named.append(case)
    return named


def sample_of(case: Case) -> str | None:
    """The id of the input, if the case is marked as one of its samples."""
    cell = case.get(SAMPLE_OF) if case.extra else None
    return None if cell is None else as_text(cell).strip() or None


def looks_like_total(case: Case) -> bool:
    """Whether it seems to be a spreadsheet's last row: a word such as "Total", and only figures."""
    if not isinstance(case.output, str) or len(case.output) > 20:
        return False
    cells = [as_text(cell).strip() for cell in to_row(case).values() if cell is not None]
    words = [cell for cell in cells if not _FIGURE.fullmatch(cell)]
    return len(words) == 1 and bool(_TOTAL.fullmatch(words[0]))


def totals_remark(ids: Iterable[str]) -> str:
    return f"case {some(sorted(ids))} looks like a spreadsheet's row of totals; if it is, delete it"
