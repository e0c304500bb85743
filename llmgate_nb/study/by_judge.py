"""Results with one entry for each judge."""

from collections.abc import Iterable, Iterator
from typing import Generic, Protocol, TypeVar

from ..common.errors import LlmgateError, nearest
from ..common.table import Row
from .statistics.result import Result


class _Entry(Protocol):
    @property
    def judge(self) -> str: ...


E = TypeVar("E", bound=_Entry)


class ByJudge(Result, Generic[E]):
    def __init__(self, entries: Iterable[E], remarks: Iterable[str] = ()) -> None:
        self._remarks = list(remarks)
        self._results = {entry.judge: entry for entry in entries}

    def __getitem__(self, judge: str) -> E:
        if judge not in self._results:
            raise LlmgateError(f"no judge `{judge}`; {nearest(str(judge), self._results)}")
        return self._results[judge]

    def __iter__(self) -> Iterator[E]:
        return iter(self._results.values())

    def __len__(self) -> int:
        return len(self._results)

    def _entry(self, result: E) -> Row:
        raise NotImplementedError

    def _entries(self) -> list[Row]:
        return [self._entry(result) for result in self]

    def _notes(self) -> list[str]:
        return (
            self._remarks
            if self._results
            else ["No judge has run yet: call study.judge(…, repeats=5)."]
        )
