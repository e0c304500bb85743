"""Which words differ between two texts."""

from collections.abc import Iterator
from typing import NamedTuple

import regex
from rapidfuzz.distance import Levenshtein

# A word with the white space before it. Chinese and Japanese go by the character.
_WORD = regex.compile(r"\s*+(?:[\w--[\p{Han}\p{Hiragana}\p{Katakana}]]++|\X)|\s++", regex.V1)


class Piece(NamedTuple):
    text: str
    is_changed: bool


def changed_words(old: str, new: str) -> tuple[list[Piece], list[Piece]]:
    """Each text in pieces that join up to it again."""
    before, after = _WORD.findall(old), _WORD.findall(new)
    steps = Levenshtein.opcodes(before, after)
    return (
        list(_pieces(before, [(s.tag, s.src_start, s.src_end) for s in steps])),
        list(_pieces(after, [(s.tag, s.dest_start, s.dest_end) for s in steps])),
    )


def _pieces(words: list[str], steps: list[tuple[str, int, int]]) -> Iterator[Piece]:
    changed_from = 0
    for tag, start, end in [*steps, ("equal", len(words), len(words))]:
        if tag == "equal":
            if changed_from < start:
                yield Piece("".join(words[changed_from:start]), True)
            if start < end:
                yield Piece("".join(words[start:end]), False)
            changed_from = end
