"""NAME.frozen.jsonl: outputs that never change, so that a change in their scores is the judge's."""

from collections.abc import Sequence
from pathlib import Path

from ..cases.case import Case
from ..common.jsontext import fingerprint

SIZE = 50


def frozen_file(advisory: Path) -> Path:
    return advisory.with_name(f"{advisory.stem.removesuffix('.advisory')}.frozen.jsonl")


def lowest(cases: Sequence[Case], size: int) -> list[Case]:
    """A random sample by the hash of each id, so that the same cases give the same sample."""
    kept = set(sorted((str(case.id) for case in cases), key=fingerprint)[:size])
    return [case for case in cases if case.id in kept]
