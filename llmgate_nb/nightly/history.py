"""One small file a night. It holds ids and counts, and never a case's text."""

import datetime as dt
from pathlib import Path
from typing import Final, Literal

from msgspec import Struct

from ..common.files import read_text, write_atomically
from ..common.formats import read_stored
from ..common.jsontext import encode

FORMAT: Final = 1
REMEMBERED = 90  # Nights.
PointKind = Literal["judge", "frozen", "check"]
OutputSource = Literal["recorded", "given", "committed"]


class Point(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One judge or check on one night. Points with one `series` can be compared."""

    kind: PointKind
    id: str
    series: str
    failed: list[str]
    unjudged: list[str] = []


class Night(Struct, frozen=True, kw_only=True, omit_defaults=True):
    format: int
    date: dt.date
    broken: bool = False
    source: OutputSource | None = None
    sources: str | None = None  # A hash of the recipe and its sources, if the app was run.
    cases: list[str] = []
    frozen: list[str] = []
    worth: int = 0  # How many independent cases they are worth.
    points: list[Point] = []
    calls: int = 0
    tokens: int = 0

    def judged(self, point: Point) -> set[str]:
        return set(self.frozen if point.kind == "frozen" else self.cases).difference(point.unjudged)


def write_night(path: Path, night: Night) -> None:
    write_atomically(path, encode(night).decode() + "\n")


def nights_before(folder: Path, date: dt.date) -> list[Night]:
    """The earlier nights, oldest first."""
    paths = sorted(path for path in folder.glob("????-??-??.json") if path.stem < str(date))
    return list(map(read, paths[-REMEMBERED:]))


def read(path: Path) -> Night:
    return read_stored(read_text(path, path), Night, FORMAT, path, "a night of history")
