"""A study's judgements, in SQLite."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from ...common.errors import LlmgateError, one_line
from ...common.files import naming, write_atomically
from ...common.jsontext import as_text, encode, fingerprint, parse
from ...judges.base import Judgement, NamedJudge, judge_key
from ...judges.registry import from_keys, judge_keys

FORMAT = 1

_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS judges (id TEXT PRIMARY KEY, definition TEXT NOT NULL);
-- Repeats share a prompt, which is most of a judgement's size.
CREATE TABLE IF NOT EXISTS prompts (hash TEXT PRIMARY KEY, prompt TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS judgements (
    judge TEXT, content TEXT, repeat INTEGER, variant TEXT, run TEXT,
    status TEXT NOT NULL, score REAL, choice TEXT, reason TEXT NOT NULL, details TEXT,
    prompt TEXT, reply TEXT, model TEXT, input_tokens INTEGER, output_tokens INTEGER,
    PRIMARY KEY (judge, content, repeat, variant, run)
) WITHOUT ROWID;
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_FIELDS = Judgement.__struct_fields__


class Key(NamedTuple):
    judge: str
    content: str
    repeat: int
    variant: str = ""
    run: str = ""


Batch = Iterable[tuple[Key, Judgement]]
_INSERT = (
    f"INSERT INTO judgements VALUES ({', '.join('?' * (len(Key._fields) + len(_FIELDS)))}) "
    f"ON CONFLICT DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in _FIELDS)} "
    "WHERE ? OR status != 'ok'"
)


class Store:
    """Holds no connection between calls, so threads and other notebooks can share the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._connect() as db:
            [version] = db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise LlmgateError(
                    f"{path}: format {version} is newer than this llmgate-nb reads; upgrade llmgate-nb"
                )
            if version == 0:
                db.executescript(_TABLES)

    def judges(self) -> dict[str, NamedJudge]:
        """The latest definition under each id."""
        with self._connect() as db:
            rows = db.execute("SELECT id, definition FROM judges ORDER BY id").fetchall()
        return {name: from_keys(parse(definition)) for name, definition in rows}

    def define(self, judge: NamedJudge) -> None:
        row = judge.id, as_text(judge_keys(judge))
        with self._connect() as db:
            # Reading a study must not write to it: it may be committed, or read-only.
            if not db.execute(
                "SELECT 1 FROM judges WHERE id = ? AND definition = ?", row
            ).fetchone():
                db.execute("INSERT OR REPLACE INTO judges VALUES (?, ?)", row)

    def read(
        self, judge: str, *, whole: bool = False, content: str | None = None
    ) -> dict[Key, Judgement]:
        """A judge's judgements; with their prompts and replies only if `whole`."""
        texts = (
            {"prompt": "p.prompt", "reply": "reply"}
            if whole
            else {"prompt": "NULL", "reply": "NULL"}
        )
        query = (
            f"SELECT {', '.join(Key._fields)}, {', '.join(texts.get(name, name) for name in _FIELDS)} "
            "FROM judgements j LEFT JOIN prompts p ON p.hash = j.prompt WHERE judge = :judge"
        ) + " AND content = :content" * bool(content)
        with self._connect() as db:
            rows = db.execute(query, {"judge": judge, "content": content})
            return {Key(*row[:5]): _judgement(row[5:]) for row in rows}

    def scores(self, judge: str) -> list[tuple[str, str, int, float | None]]:
        """Only each judgement's content, variant, repeat and score."""
        query = (
            "SELECT content, variant, repeat, score FROM judgements WHERE judge = ? AND run = ''"
        )
        with self._connect() as db:
            return db.execute(query, [judge]).fetchall()

    def answered(self, judge: str) -> set[Key]:
        query = f"SELECT {', '.join(Key._fields)} FROM judgements WHERE judge = ? AND status = 'ok'"
        with self._connect() as db:
            return {Key(*row) for row in db.execute(query, [judge])}

    @contextmanager
    def turn(self, judge: NamedJudge) -> Iterator[None]:
        """Notebooks take turns with a judge, so that no call is paid for by both."""
        folder = self.path.with_name(".locks")
        if not folder.exists():
            write_atomically(folder / ".gitignore", "*\n")
        lock = FileLock(folder / judge_key(judge))
        with naming(folder):
            try:
                lock.acquire(blocking=False)
            except Timeout:
                print(
                    one_line(f"{judge.id}: waiting for another notebook that is running it"),
                    flush=True,
                )
                lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def write(self, judgements: Batch, *, overwrite: bool = False) -> None:
        """Store them in one transaction. Only a failure is replaced, unless `overwrite`."""
        with self._connect() as db:
            _write(db, judgements, overwrite=overwrite)

    @contextmanager
    def writer(self) -> Iterator[Callable[[Batch], None]]:
        """As `write`, on one connection for a whole run. Threads must take turns with it."""
        with self._connect() as db:
            yield partial(_write, db)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=60, check_same_thread=False)) as db, db:
                yield db
        except sqlite3.Error as error:
            raise LlmgateError(f"{self.path}: {error}") from None


def _write(db: sqlite3.Connection, judgements: Batch, *, overwrite: bool = False) -> None:
    with db:
        for key, judgement in judgements:
            row = {name: getattr(judgement, name) for name in _FIELDS}
            row["reason"] = judgement.reason.encode(errors="replace").decode()
            if judgement.details is not None:
                row["details"] = encode(judgement.details).decode()
            if judgement.prompt is not None:
                row["prompt"] = fingerprint(judgement.prompt)
                db.execute(
                    "INSERT OR IGNORE INTO prompts VALUES (?, ?)",
                    (row["prompt"], encode(judgement.prompt).decode()),
                )
            db.execute(_INSERT, [*key, *row.values(), overwrite])


def _judgement(row: tuple[Any, ...]) -> Judgement:
    cells = dict(zip(_FIELDS, row, strict=True))
    for name in ("details", "prompt"):
        cells[name] = cells[name] and parse(cells[name])
    return Judgement(**cells)
