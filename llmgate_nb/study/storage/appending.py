"""Files that only grow, and that other notebooks read meanwhile."""

import os
from pathlib import Path

from ...common.errors import LlmgateError
from ...common.files import naming, read_text


def append_lines(path: Path, lines: bytes) -> None:
    """On disk when this returns. It is one write, so the lines of two notebooks never mix."""
    with naming(path), path.open("a+b", buffering=0) as file:
        if size := file.seek(0, os.SEEK_END):
            file.seek(size - 1)
            if file.read(1) != b"\n":
                lines = b"\n" + lines
        if file.write(lines) != len(lines):
            file.truncate(size)
            raise LlmgateError(f"{path}: the disk is full, so nothing was added")
        os.fsync(file.fileno())


def merge_by_union(path: Path) -> None:
    """Have git keep the lines that two branches added to the file."""
    attributes = path.with_name(".gitattributes")
    rules = read_text(attributes, attributes).splitlines() if attributes.exists() else []
    if not any(rule.split()[:1] == [path.name] for rule in rules):
        append_lines(attributes, f"{path.name} merge=union\n".encode())


def file_state(path: Path) -> tuple[int, int] | None:
    """It changes when the file does."""
    if not path.exists():
        return None
    stat = path.stat()
    return stat.st_mtime_ns, stat.st_size
