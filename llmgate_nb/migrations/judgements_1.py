"""Judgements in format 1, which is the SQLite file `judgements.sqlite`.

It is read where it lies and never changed, so it cannot conflict in a merge. A copy from another
branch, saved as `judgements-other.sqlite`, is read too.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from ..common.errors import LlmgateError
from ..common.formats import require_known_format
from ..common.jsontext import parse
from ..judges.base import Judgement
from ..statistics.scores import JudgementKey

_JUDGEMENTS = """
SELECT content, repeat, variant, status, score, choice, reason, details, prompts.prompt, reply,
       model, input_tokens, output_tokens
FROM judgements LEFT JOIN prompts ON prompts.hash = judgements.prompt
WHERE judge = ? AND run = ''
"""


def databases(study_folder: Path) -> list[Path]:
    return sorted(study_folder.glob("judgements*.sqlite"), key=lambda path: path.stem)


def definitions(study_folder: Path) -> list[dict[str, Any]]:
    rows = (
        row for path in databases(study_folder) for row in _select(path, "SELECT * FROM judges")
    )
    return [parse(row["definition"]) for row in rows]


@lru_cache(maxsize=8)
def judgements(path: Path, file_state: object, judge: str) -> list[tuple[JudgementKey, Judgement]]:
    """`file_state` only keeps the cache fresh."""
    found, parsed = [], cache(parse)  # Repeats share their prompt.
    for row in _select(path, _JUDGEMENTS, judge):
        key = JudgementKey(row.pop("content"), row.pop("repeat"), row.pop("variant"))
        row |= {name: parsed(row[name]) for name in ("details", "prompt") if row[name]}
        found.append((key, Judgement(**row)))
    return found


def _select(path: Path, query: str, *values: str) -> Iterator[dict[str, Any]]:
    try:
        with closing(sqlite3.connect(path, timeout=60)) as db:
            [version] = db.execute("PRAGMA user_version").fetchone()
            require_known_format(version, 1, path)
            db.row_factory = sqlite3.Row
            if version == 1:  # At 0 it has no tables yet.
                yield from map(dict, db.execute(query, values))
    except sqlite3.Error as error:
        raise LlmgateError(f"{path}: {error}") from None
