"""Which cases' notes a model had read when it proposed a check. Those cases cannot test it.

A file's name follows from its content, so two branches never conflict.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Final

from msgspec import Struct

from ...checks.base import Check, substance
from ...common.files import read_text, write_atomically
from ...common.formats import read_stored
from ...common.jsontext import encode, fingerprint

FORMAT: Final = 1
_FOLDER = "from-notes"


class _Origin(Struct):
    format: int
    cases: list[str]


def record(study_folder: Path, check: Check, case_ids: Iterable[str]) -> None:
    cases = sorted(map(str, case_ids))
    path = study_folder / _FOLDER / f"{substance(check)}-{fingerprint(cases)}.json"
    if not path.exists():
        write_atomically(path, encode(_Origin(FORMAT, cases)) + b"\n")


def cases_behind(study_folder: Path, check: Check) -> set[str]:
    """Empty for a check that no note led to."""
    paths = study_folder.glob(f"{_FOLDER}/{substance(check)}-*.json")
    found = (read_stored(read_text(p, p), _Origin, FORMAT, p, "a list of cases") for p in paths)
    return {name for origin in found for name in origin.cases}
