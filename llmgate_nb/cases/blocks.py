"""Files of cases in blocks, which other processes turn into the same cases as `read_cases` would."""

from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ..common.errors import LlmgateError
from ..common.files import ENCODING, naming
from .case import Case
from .columns import Columns
from .read import all_names, to_cases
from .rows import READERS, bounded_lines, json_lines, json_list, parsed_lines

SIZE = 2000  # Rows.
_CHARACTERS = 2 << 20


class Unsurveyed(Exception):
    """A block has an alias for a role. Whether it stands depends on the whole file's names."""


class Block(NamedTuple):
    file: str
    prefix: str
    before: int  # The file's rows in earlier blocks.
    lines: list[str]  # Of JSON Lines, still to be parsed; or else:
    rows: list[tuple[int, dict[str, Any]]]
    names: set[str] | None

    def cases(self, columns: Columns, seen: set[int]) -> Iterator[Case]:
        rows = self.rows or parsed_lines(self.lines)
        return to_cases(rows, columns, self.file, prefix=self.prefix, seen=seen, before=self.before)

    def survey(self) -> set[str]:
        if self.names is None:
            raise Unsurveyed
        return self.names


def blocks(
    files: Mapping[str, Path], mapped: Mapping[str, str], *, survey: bool
) -> Iterator[Block]:
    for name, path in files.items():
        if (reader := READERS.get(path.suffix.lower())) is None:
            raise LlmgateError(f"{name}: cases are not read from such a file")
        prefix, before = f"{name}:" if len(files) > 1 else "", 0
        with naming(name):
            names: set[str] | None = set()
            if reader in (json_lines, json_list):
                names = all_names(reader, path) if survey else None
            if reader is json_lines:
                for lines in _lines(path):
                    yield Block(name, prefix, before, lines, [], names)
                    before += len(lines)
                continue
            rows = reader(path, Columns(mapped, labels=False))
            while part := list(islice(rows, SIZE)):
                yield Block(name, prefix, before, [], part, names)
                before += len(part)


def _lines(path: Path) -> Iterator[list[str]]:
    lines: list[str] = []
    size = 0
    with path.open(encoding=ENCODING) as file:
        for line in bounded_lines(file):
            if not line.isspace():
                lines.append(line)
                size += len(line)
                if len(lines) == SIZE or size > _CHARACTERS:
                    yield lines
                    lines, size = [], 0
    if lines:
        yield lines
