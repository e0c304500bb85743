"""The files that we store as one JSON record on each line, so that git can merge them."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec

from .errors import LlmgateError
from .files import ENCODING, naming, read_text
from .formats import require_known_format
from .jsontext import encode

T = TypeVar("T")
# For each of git's marks: whose lines follow it, and whose may come before it. None is the ancestor's.
_MARKS: dict[str, tuple[str | None, tuple[str | None, ...]]] = {
    "<<<<<<<": ("ours", ("",)),
    "|||||||": (None, ("ours",)),
    "=======": ("theirs", ("ours", None)),
    ">>>>>>>": ("", ("theirs",)),
}
_STRAY_MARK = "a mark that is left of a merge conflict"


class Head(msgspec.Struct):
    """The first line, in a file whose other lines carry no format."""

    format: Annotated[int, msgspec.Meta(ge=1)]


class Line(NamedTuple):
    number: int
    text: str
    side: str  # In a merge conflict "ours" or "theirs", and otherwise empty.


@dataclass(frozen=True)
class JsonLines:
    """One such file. In an error, `what` says what a line should be, and `name` is the file's."""

    path: Path
    what: str
    newest: int  # The format.
    name: str = ""
    repair: str = "fix or remove that line"

    def lines(
        self, *, both_sides: bool, is_growing: bool = False, text: str | None = None
    ) -> Iterator[Line]:
        """Those that are not blank. A file that is absent has none.

        Args:
            both_sides: Read on through a merge conflict, which is otherwise an error. That is right
                where each line is true by itself.
            is_growing: Pass over half a last line, which is still being written or was cut by a kill.
            text: The file's content, if that was read earlier.
        """
        side: str | None = ""
        last_mark = 0
        for number, line in enumerate((text or self._text(is_growing)).split("\n"), 1):
            if line[:7] in _MARKS:
                after, before = _MARKS[line[:7]]
                if not both_sides:
                    raise MergeConflict(f"{self._place(number)}: a merge conflict is unresolved")
                if side not in before:
                    raise self.damaged(number, _STRAY_MARK)
                side, last_mark = after, number
            elif side is not None and line.strip():
                yield Line(number, line, side)
        if side != "":
            raise self.damaged(last_mark, _STRAY_MARK)

    def below_head(self, lines: Iterable[Line]) -> Iterator[Line]:
        """Without the line for the format, which must come first. Each side of a conflict may have one."""
        for place, line in enumerate(lines):
            if line.text.lstrip().startswith('{"format"'):
                self.read(line, Head)
            elif place == 0:
                raise self.damaged(
                    line.number, f'the first line must be {{"format":{self.newest}}}'
                )
            else:
                yield line

    def read(self, line: Line, kind: type[T]) -> T:
        try:
            record: T = _decoder(kind)(line.text)  # type: ignore[arg-type]
        except (msgspec.DecodeError, RecursionError) as error:
            self._refuse_newer(line)  # It may have fields that `kind` lacks.
            raise self.damaged(line.number, error) from None
        if getattr(record, "format", 0) > self.newest:
            self._refuse_newer(line)
        return record

    def damaged(self, number: int, cause: object) -> LlmgateError:
        return LlmgateError(f"{self._place(number)}: not {self.what} ({cause}); {self.repair}")

    def _place(self, number: int) -> str:
        return f"{self.name or self.path}:{number}"

    def _refuse_newer(self, line: Line) -> None:
        try:
            head = _decoder(Head)(line.text)
        except (msgspec.DecodeError, RecursionError):
            return
        require_known_format(head.format, self.newest, self._place(line.number))

    def _text(self, is_growing: bool) -> str:
        if not self.path.exists():
            return ""
        if not is_growing:
            return read_text(self.path, self.name or self.path)
        with naming(self.name or self.path):
            content = self.path.read_bytes()
            end = content.rfind(b"\n") + 1
            try:
                msgspec.json.decode(content[end:] or b"{}")
            except (msgspec.DecodeError, UnicodeError):
                content = content[:end]
            return content.decode(ENCODING)


class MergeConflict(LlmgateError):
    """Git's marks are in a file that cannot be read with them."""


@cache
def _decoder(kind: type) -> Callable[[str], Any]:
    return msgspec.json.Decoder(kind).decode


def as_lines(records: Iterable[object]) -> bytes:
    return b"".join(encode(record) + b"\n" for record in records)


def append_lines(path: Path, lines: bytes, *, sync: bool = True) -> None:
    """It is one write, so the lines of two processes never mix. With `sync`, it outlasts a power cut."""
    with naming(path), path.open("a+b", buffering=0) as file:
        if size := file.seek(0, os.SEEK_END):
            file.seek(size - 1)
            if file.read(1) != b"\n":
                lines = b"\n" + lines
        if file.write(lines) != len(lines):
            file.truncate(size)
            raise LlmgateError(f"{path}: the disk is full, so nothing was added")
        if sync:
            os.fsync(file.fileno())


def append_to_union(path: Path, records: Iterable[object]) -> None:
    """Also has git keep the lines that two branches added to the file."""
    if lines := as_lines(records):
        attributes = path.with_name(".gitattributes")
        rules = read_text(attributes, attributes).splitlines() if attributes.exists() else []
        if not any(rule.split()[:1] == [path.name] for rule in rules):
            append_lines(attributes, f"{path.name} merge=union\n".encode())
        append_lines(path, lines)
