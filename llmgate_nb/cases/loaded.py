"""Cases held in memory, with the files that they came from."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, overload

from ..common.errors import count
from ..common.jsontext import Row
from ..common.table import Table
from .case import Case, to_row, traffic_columns
from .stray_rows import looks_like_total, totals_remark


class Source(NamedTuple):
    folder: Path
    patterns: list[Path]  # Each may be a glob.
    columns: Mapping[str, str]


class Cases(Table, Sequence[Case]):
    """A list of Case that shows as a table. `source` is set if a gate can read the same files."""

    def __init__(self, cases: Iterable[Case], source: Source | None = None) -> None:
        self._cases = list(cases)
        self.source = source

    @overload
    def __getitem__(self, index: int) -> Case: ...
    @overload
    def __getitem__(self, index: slice) -> "Cases": ...
    def __getitem__(self, index: int | slice) -> "Case | Cases":
        return Cases(self._cases[index]) if isinstance(index, slice) else self._cases[index]

    def __len__(self) -> int:
        return len(self._cases)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._cases == list(other)

    def _rows(self) -> list[Row]:
        return [
            to_row(case) | {name: case.get(name) for name in traffic_columns(case)} for case in self
        ]

    def _shown(self) -> list[Row]:
        return [to_row(case) for case in self]

    def _notes(self) -> list[str]:
        notes = [count(len(self), "case")]
        if totals := [case.id for case in self if looks_like_total(case)]:
            notes.append(f"Warning: {totals_remark(totals)}.")
        return notes


class VariantCases(Cases):
    """The cases of several recordings of the same inputs. No gate can read these `files` together."""

    def __init__(self, cases: Iterable[Case], files: Iterable[Path]) -> None:
        super().__init__(cases)
        self.files = [file.resolve() for file in files]
