"""A check's `known_failures`: what each entry means, and which entry to write for a case."""

from collections.abc import Iterable
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from ..cases.case import Case, sample_of
from ..common.spec import Word

# As a gate spells an entry: `{case: t-17}`, `{input: t-17}`, or a bare id or group.
Entry = Word | Annotated[dict[Literal["case", "input"], Word], Meta(min_length=1, max_length=1)]


class Known(NamedTuple):
    """An `input` is all of that input's samples. A bare `name` is an id or a whole group."""

    name: str
    kind: Literal["case", "input", "name"]

    @classmethod
    def read(cls, entry: Entry) -> "Known":
        if isinstance(entry, str):
            return cls(entry, "name")
        [(kind, name)] = entry.items()
        return cls(name, kind)

    def entry(self) -> Entry:
        return self.name if self.kind == "name" else {self.kind: self.name}

    def __str__(self) -> str:
        return f"input {self.name}" if self.kind == "input" else self.name


def read_known(entries: Iterable[Entry]) -> list[Known]:
    return [Known.read(entry) for entry in entries]


def entry_for(case: Case) -> Known:
    """Sample 2 of one recording is unrelated to sample 2 of the next, so it goes by its input."""
    if name := sample_of(case):
        return Known(name, "input")
    return Known(str(case.id), "case")


def covering(case: Case) -> set[Known]:
    """Every entry that would excuse the case."""
    names = [name for name in (case.id, case.group) if name]
    return {
        Known(case.id, "case"),
        Known(sample_of(case) or case.id, "input"),
        *(Known(name, "name") for name in names),
    }
