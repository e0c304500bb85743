"""The answers of a run that has not ended, so that the next run need not pay for them again."""

from contextlib import suppress
from threading import Lock

from ..common.files import naming, write_atomically
from ..common.jsontext import NotJson, Row, encode, parse
from .recipe import Recipe
from .stamp import are_unchanged

_FORMAT = 2


class Journal:
    """`origin` names all that the answers are known to depend on before the app runs, and `used`
    has the hashes of the files that it then read. If either has changed, the answers are dropped.
    """

    def __init__(self, recipe: Recipe, origin: str, *, resume: bool) -> None:
        path = recipe.cases.parent / ".llmgate" / f"{recipe.cases.stem}.partial"
        self._path, self._lock = path.absolute(), Lock()
        self.rows: dict[str, Row] = {}
        self.used: dict[str, str] = {}
        head = encode({"format": _FORMAT, "origin": origin})
        with naming(path):
            lines = path.read_bytes().splitlines() if resume and path.exists() else []
        kept = []
        for line in lines[1:] if lines[:1] == [head] else ():
            with suppress(NotJson):  # The line that a kill cut short.
                entry = parse(line.decode(errors="replace"))
                self.rows[entry["row"]["id"]] = entry["row"]
                self.used |= entry["used"]
                kept.append(line)
        if not are_unchanged(recipe, self.used):
            self.rows, self.used, kept = {}, {}, []
        self._stored = set(self.used)
        write_atomically(path.with_name(".gitignore"), "*\n")
        write_atomically(path, b"\n".join([head, *kept, b""]))

    def add(self, row: Row, used: dict[str, str]) -> None:
        with self._lock, naming(self._path), self._path.open("ab") as file:
            new = {name: used[name] for name in used.keys() - self._stored}
            file.write(encode({"row": row, "used": new}) + b"\n")
            self._stored.update(new)

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
