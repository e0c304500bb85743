"""Store each long piece of JSON once, however many calls repeat it.

A long piece becomes a part with a line of its own, and `{"$part": NAME}` stands in its place.
`{"$join": [...]}` stands for several texts or lists, one after the other. So a conversation is the
part that holds its earlier turns, joined to its last turn.

How a value is split depends on that value alone, and a part is named by its content. So adding a
case changes no line of another, and two branches give a shared part the same name.
"""

import re
from collections.abc import Iterator, Mapping
from hashlib import blake2b
from typing import Any

from ...common.jsontext import encode

_LONG = 200  # Characters. A shorter piece is not worth a line.
_MOST_JOINED = 8
_OPERATOR = re.compile(r"\$+(?:part|join)")


class MissingPart(Exception):
    """One branch removed the last use of a part while another added one, and git merged them."""


class Packer:
    def __init__(self) -> None:
        self._written: set[str] = set()
        self._new: dict[str, Any] = {}

    def pack(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._text(value) if len(value) >= _LONG else value
        if isinstance(value, dict):
            return {_escaped(key): self._member(item) for key, item in value.items()}
        if isinstance(value, list):
            return self._list(value)
        return value

    def new_parts(self) -> dict[str, Any]:
        """The parts made since the last call. Each comes after those that it uses."""
        parts, self._new = self._new, {}
        self._written.update(parts)
        return parts

    def _member(self, value: Any) -> Any:
        """A list such as the tools or an embedding is often repeated whole."""
        packed = self.pack(value)
        return self._shared(packed, 2 * _LONG) if isinstance(value, list | dict) else packed

    def _list(self, items: list[Any]) -> Any:
        earlier, recent = None, []
        for number, item in enumerate(items, 1):
            recent.append(self.pack(item))
            if isinstance(item, dict) and number < len(items) and len(encode(recent)) >= _LONG:
                earlier = self._shared({"$join": [earlier, recent]} if earlier else recent)
                recent = []
        return self._shared({"$join": [earlier, recent]}, 0) if earlier else recent

    def _text(self, text: str) -> Any:
        pieces: list[Any] = []
        for paragraph in _paragraphs(text):
            if len(pieces) == _MOST_JOINED:  # A text that grows with each turn shares its start.
                pieces = [self._shared({"$join": pieces}, 0)]
            pieces.append(self._shared(paragraph, _LONG // 2))
        return {"$join": pieces} if len(pieces) > 1 else pieces[0]

    def _shared(self, packed: Any, shortest: int = _LONG) -> Any:
        if len(written := encode(packed)) < shortest:
            return packed
        name = blake2b(written, digest_size=8).hexdigest()
        if name not in self._written:
            self._new[name] = packed
        return {"$part": name}


class Unpacker:
    """Values that share a part share its objects, so they must not be changed."""

    def __init__(self, parts: Mapping[str, Any]) -> None:
        self._parts = parts
        self._unpacked: dict[str, Any] = {}

    def unpack(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self.unpack, value))
        if not isinstance(value, dict):
            return value
        if isinstance(name := value.get("$part"), str):
            return self.part(name)
        if isinstance(packed := value.get("$join"), list):
            pieces = list(map(self.unpack, packed))
            if all(isinstance(piece, list) for piece in pieces):
                return [item for piece in pieces for item in piece]
            return "".join(pieces)
        return {_unescaped(key): self.unpack(item) for key, item in value.items()}

    def part(self, name: str) -> Any:
        if name not in self._parts:
            raise MissingPart(name)
        if name not in self._unpacked:
            self._unpacked[name] = self.unpack(self._parts[name])
        return self._unpacked[name]


def _paragraphs(text: str) -> Iterator[str]:
    """Cut after a blank line or after enough lines, and before a long line such as a passage."""
    paragraph = ""
    for line in re.findall(r"[^\n]*\n+|[^\n]+", text):
        if paragraph and len(line) >= _LONG // 2:
            yield paragraph
            paragraph = ""
        paragraph += line
        if line.endswith("\n\n") or len(line) >= _LONG // 2 or len(paragraph) >= 2 * _LONG:
            yield paragraph
            paragraph = ""
    if paragraph:
        yield paragraph


def _escaped(key: str) -> str:
    return f"${key}" if _OPERATOR.fullmatch(key) else key


def _unescaped(key: str) -> str:
    return key[1:] if key.startswith("$$") and _OPERATOR.fullmatch(key) else key
