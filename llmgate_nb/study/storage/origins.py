"""Which cases a check or a judge was made from. Those cases cannot test it.

A file's name follows from its content, so two branches never conflict.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Final

from msgspec import Struct

from ...cases.case import Case, RowNumber
from ...cases.variants import recorded_id
from ...checks.base import Check, check_hash
from ...common.files import read_text, write_atomically
from ...common.formats import read_stored
from ...common.jsontext import encode, fingerprint
from ...judges.base import Judge
from ...judges.rubric import Rubric
from .labels import content_hash

FORMAT: Final = 1


class _Origin(Struct):
    """A case is known again by either: its output may be recorded anew, or its id may change."""

    format: int
    cases: list[str]
    contents: list[str] = []


def record(study_folder: Path, made: Check | Judge, cases: Sequence[Case]) -> None:
    ids = sorted({recorded_id(case) for case in cases if not isinstance(case.id, RowNumber)})
    origin = _Origin(FORMAT, ids, sorted(set(map(content_hash, cases))))
    for name in _names(made):
        path = study_folder / f"{name}-{fingerprint([origin.cases, origin.contents])}.json"
        if not path.exists():
            write_atomically(path, encode(origin) + b"\n")


def cases_behind(study_folder: Path, made: Check | Judge, cases: Iterable[Case]) -> set[str]:
    """The ids of those of the `cases` that it was made from."""
    paths = [path for name in _names(made) for path in study_folder.glob(f"{name}-*.json")]
    found = [read_stored(read_text(p, p), _Origin, FORMAT, p, "a list of cases") for p in paths]
    if not found:
        return set()
    ids = {name for origin in found for name in origin.cases}
    contents = {content for origin in found for content in origin.contents}
    return {case.id for case in cases if recorded_id(case) in ids or content_hash(case) in contents}


def _names(made: Check | Judge) -> list[str]:
    """How its files' paths start. An edited check is still known if it has kept its `why`."""
    if isinstance(made, Check):
        keys = [check_hash(made), fingerprint(made.why)] if made.why else [check_hash(made)]
        return [f"from-notes/{key}" for key in keys]
    if isinstance(made, Rubric):
        return [f"learnt/{fingerprint([made.criteria, list(made.examples)])}"]
    return []
