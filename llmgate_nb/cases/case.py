"""One output of the app."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..common.jsontext import fingerprint

ROLES = ("id", "input", "output", "expected", "contexts", "tools", "label", "group")
_ROLES = frozenset(ROLES)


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


def known_name(case: Case) -> str:
    """Samples of one input, ID#1 and so on, trade places between recordings, so they go by their group."""
    return case.group if case.group and re.search(r"#\d+\Z", case.id) else case.id


def lists_all(names: Iterable[str], cases: Iterable[tuple[str, str | None]]) -> bool:
    """Whether these ids and groups leave none of the cases, given as id and group, to check."""
    listed = set(names)
    return not any(map(listed.isdisjoint, cases))
