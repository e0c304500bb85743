"""Tables whose cells may be estimates, and those whose rows have names."""

from collections.abc import Iterable, Iterator
from typing import Generic, Protocol, TypeVar

from ..common.errors import LlmgateError, nearest
from ..common.jsontext import Row
from ..common.table import Table
from .intervals import Estimate, Rate


class EstimateTable(Table):
    """On screen an estimate is one cell. In a frame it is its value, interval and counts."""

    _most_shown = 100

    def _entries(self) -> list[Row]:
        raise NotImplementedError

    def _rows(self) -> list[Row]:
        return [
            {k: v for name, cell in entry.items() for k, v in _spread(name, cell).items()}
            for entry in self._entries()
        ]

    def _shown(self) -> list[Row]:
        return self._readable(self._entries())

    @staticmethod
    def _readable(entries: list[Row]) -> list[Row]:
        return [{name.replace("_", " "): cell for name, cell in entry.items()} for entry in entries]


def _spread(name: str, cell: object) -> Row:
    if not isinstance(cell, Estimate):
        return {name: cell}
    counted = {f"{name}_count": cell.count} if isinstance(cell, Rate) else {}
    return {
        name: cell.value,
        f"{name}_low": cell.low,
        f"{name}_high": cell.high,
        **counted,
        f"{name}_total": cell.total,
    }


class _Entry(Protocol):
    @property
    def judge(self) -> str: ...


R = TypeVar("R")
E = TypeVar("E", bound=_Entry)


class Named(EstimateTable, Generic[R]):
    """Its rows are looked up by name."""

    _results: dict[str, R]
    _noun: str  # What a name stands for.

    def __getitem__(self, name: str) -> R:
        if name not in self._results:
            raise LlmgateError(f"no {self._noun} `{name}`; {nearest(str(name), self._results)}")
        return self._results[name]

    def __iter__(self) -> Iterator[R]:
        return iter(self._results.values())

    def __len__(self) -> int:
        return len(self._results)


class ByJudge(Named[E]):
    _noun = "judge"

    def __init__(self, entries: Iterable[E], remarks: Iterable[str] = ()) -> None:
        self._remarks = list(remarks)
        self._results = {entry.judge: entry for entry in entries}

    def _entry(self, result: E) -> Row:
        raise NotImplementedError

    def _entries(self) -> list[Row]:
        return [self._entry(result) for result in self]

    def _notes(self) -> list[str]:
        if self._results:
            return self._remarks
        return ["No judge has run yet: call study.judge(…, repeats=5)."]


def entries_of(table: EstimateTable) -> list[Row]:
    """Its rows, with each estimate still whole."""
    return table._entries()
