"""The answers of a run that has not ended, so that the next run need not pay for them again."""

from contextlib import suppress
from pathlib import Path
from threading import Lock

from ..common.files import naming, write_atomically
from ..common.jsontext import NotJson, encode, parse
from ..common.table import Row

FORMAT = 1


class Journal:
    """`origin` names all that the answers depend on. Those of another origin are dropped."""

    def __init__(self, path: Path, origin: str) -> None:
        self._path, self._lock = path, Lock()
        self.rows: dict[str, Row] = {}
        head = encode({"format": FORMAT, "origin": origin})
        with naming(path):
            lines = path.read_bytes().splitlines() if path.exists() else []
        for line in lines[1:] if lines[:1] == [head] else ():
            with suppress(NotJson):  # The line that a kill cut short.
                row = parse(line.decode(errors="replace"))
                self.rows[row["id"]] = row
        write_atomically(path.with_name(".gitignore"), "*\n")
        write_atomically(path, b"\n".join([head, *map(encode, self.rows.values()), b""]).decode())

    def add(self, row: Row) -> None:
        with self._lock, naming(self._path), self._path.open("ab") as file:
            file.write(encode(row) + b"\n")

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
