"""NAME.calls.jsonl, and the journal that keeps the replies of a run until that file is written."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Final

import msgspec
from msgspec import Struct

from ...common.errors import LlmgateError
from ...common.files import naming, read_text, write_atomically
from ...common.formats import CONFLICT_MARK, read_stored
from ...common.jsontext import Row, encode
from ..project_files import past_lines
from .calls import Call
from .parts import MissingPart, Packer, Unpacker

FORMAT: Final = 1


class _Head(Struct):
    format: int


def write_calls(path: Path, calls: Iterable[Call]) -> None:
    """Each part is written just before the first call that uses it."""
    packer, lines = Packer(), [encode(_Head(FORMAT))]
    for call in calls:
        line = msgspec.to_builtins(call)
        line["request"] = packer.pack(line["request"])
        if call.reply.stream:  # No other call has the same run of events, so it stays on one line.
            line["reply"]["stream"] = list(map(packer.pack, line["reply"]["stream"]))
        else:
            line["reply"] = packer.pack(line["reply"])
        lines += (encode({"part": name, "is": part}) for name, part in packer.new_parts().items())
        lines.append(encode(line))
    write_atomically(path, b"\n".join([*lines, b""]))


def read_calls(path: Path, *, after_merge: bool = False) -> list[Call]:
    """With `after_merge`, it reads both sides of a conflict, and looks in git for a lost part."""
    lines = dict(_lines(path, after_merge))
    parts = {line["part"]: line["is"] for line in lines.values() if "part" in line}
    calls, lost = _unpacked(path, lines, parts)
    if lost and not after_merge:
        raise LlmgateError(
            f"{path.name}:{lost[0]}: a merge has removed a text that this line refers to"
        )
    if lost:  # A part is named by its content, so any commit's copy will do.
        for text in past_lines(path, '{"part":'):
            with suppress(msgspec.DecodeError, KeyError):
                line = msgspec.json.decode(text)
                parts.setdefault(line["part"], line["is"])
        calls, _ = _unpacked(path, lines, parts)
    return calls


def _unpacked(path: Path, lines: dict[int, Row], parts: Row) -> tuple[list[Call], list[int]]:
    """The calls, and the numbers of the lines that lack a part."""
    unpacker, calls, lost = Unpacker(parts), [], []
    for number, line in lines.items():
        try:
            if "part" in line:  # In the file's order, so that a long chain needs no deep recursion.
                unpacker.part(line["part"])
            else:
                calls.append(msgspec.convert(unpacker.unpack(line), Call))
        except MissingPart:
            lost.append(number)
        except (msgspec.ValidationError, TypeError, RecursionError) as error:
            raise _damaged(path, number, error) from None
    return calls, lost


def _lines(path: Path, after_merge: bool) -> Iterator[tuple[int, Row]]:
    has_format = False
    for number, text in enumerate(read_text(path, path.name).split("\n"), 1):
        if CONFLICT_MARK.match(text):
            if not after_merge:
                raise LlmgateError(f"{path.name}:{number}: a merge conflict is unresolved")
        elif text.lstrip().startswith('{"format"'):
            read_stored(text, _Head, FORMAT, f"{path.name}:{number}", "a file of calls")
            has_format = True
        elif text.strip():
            try:
                line = msgspec.json.decode(text, type=Row)
            except (msgspec.DecodeError, RecursionError) as error:
                raise _damaged(path, number, error) from None
            if not has_format:
                raise LlmgateError(f'{path.name}: its first line must be {{"format":{FORMAT}}}')
            if "part" in line and not (isinstance(line["part"], str) and "is" in line):
                raise _damaged(path, number, "a part needs a name and `is`")
            yield number, line


def _damaged(path: Path, number: int, cause: object) -> LlmgateError:
    return LlmgateError(f"{path.name}:{number}: not a stored call ({cause}); remove that line")


class CallJournal:
    """Each reply is added here before the app gets it, so a run that is killed loses none."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, Lock()
        self.calls: list[Call] = []
        head = encode(_Head(FORMAT))
        with naming(path):
            lines = path.read_bytes().splitlines() if path.exists() else []
        for line in lines[1:] if lines[:1] == [head] else ():
            with suppress(msgspec.DecodeError):  # The line that a kill cut short.
                self.calls.append(msgspec.json.decode(line, type=Call))
        write_atomically(path.with_name(".gitignore"), "*\n")
        write_atomically(path, b"\n".join([head, *map(encode, self.calls), b""]))

    def add(self, call: Call) -> None:
        with self._lock, naming(self._path), self._path.open("ab") as file:
            file.write(encode(call) + b"\n")

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
