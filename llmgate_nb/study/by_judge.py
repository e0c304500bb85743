"""Results with one entry for each judge."""

from collections.abc import Iterable, Iterator
from typing import Generic, Protocol, TypeVar

from ..common.errors import LlmgateError, nearest
from ..common.table import Table


class _Entry(Protocol):
    @property
    def judge(self) -> str: ...


E = TypeVar("E", bound=_Entry)


class ByJudge(Table, Generic[E]):
    _most_shown = 100

    def __init__(self, entries: Iterable[E]) -> None:
        self._entries = {entry.judge: entry for entry in entries}

    def __getitem__(self, judge: str) -> E:
        if judge not in self._entries:
            raise LlmgateError(f"no judge `{judge}`; {nearest(str(judge), self._entries)}")
        return self._entries[judge]

    def __iter__(self) -> Iterator[E]:
        return iter(self._entries.values())

    def __len__(self) -> int:
        return len(self._entries)

    def _notes(self) -> list[str]:
        return [] if self._entries else ["No judge has run yet: call study.judge(…, repeats=5)."]
