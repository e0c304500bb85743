"""NAME.advice.jsonl: the judges' scores for a gate's recording, and the list prices of its models.

A score is found by the hashes of the judge and of what it saw, and not by its place. So every line
of both sides of a merge conflict is still true, and the reader passes over git's marks.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Final, NamedTuple

import msgspec
from msgspec import Meta, Struct

from ...common import modules
from ...common.errors import LlmgateError
from ...common.files import read_text
from ...common.formats import CONFLICT_MARK, read_stored
from ...common.jsontext import as_text, fingerprint
from ...gate.file import stem
from ...judges.base import NamedJudge, judge_key
from ...judges.python import Function
from ...recording.stamp import file_hash
from ...statistics.prices import Price

FORMAT: Final = 1


class _Head(Struct):
    format: Annotated[int, Meta(ge=1)]


class Score(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One answer of a judge."""

    judge: str
    case: str
    repeat: int = 0
    variant: str = ""  # For a pairwise judge, the order.
    score: float | None  # None if the judge was asked and gave none.
    reason: str = ""
    by: str  # The `judge_hash`.
    of: str  # A hash of what the judge saw.
    base: bool = False  # It is for an output of the base branch, which had no advice.


_Dollars = Annotated[float, Meta(ge=0)]


class _PriceLine(Struct, omit_defaults=True):
    model: str
    price: tuple[_Dollars, _Dollars]
    cached: _Dollars | None = None
    cache_write: _Dollars | None = None


class StoredAdvice(NamedTuple):
    scores: list[Score]
    prices: dict[str, Price]


def advice_path(gate: Path) -> Path:
    return gate.with_name(f"{stem(gate)}.advice.jsonl")


def judge_hash(judge: NamedJudge, folder: Path) -> str:
    """It changes with whatever can change an answer. A function's module is hashed, and not run."""
    found = modules.find(judge.value, folder) if isinstance(judge, Function) else None
    return fingerprint([judge_key(judge), found and file_hash(found[1])])[:12]


def read_advice(gate: Path) -> StoredAdvice:
    path, stored, has_format = advice_path(gate), StoredAdvice([], {}), False
    text = read_text(path, path.name) if path.exists() else ""
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or CONFLICT_MARK.match(line):
            continue
        where = f"{path.name}, line {number}"
        try:
            keys = msgspec.json.decode(line, type=dict)
            if "format" in keys or not has_format:
                read_stored(line, _Head, FORMAT, where, "the start of a file of advice")
                has_format = True
            elif "price" in keys:
                entry = msgspec.convert(keys, _PriceLine)
                stored.prices[entry.model] = Price(*entry.price, entry.cached, entry.cache_write)
            else:
                stored.scores.append(msgspec.convert(keys, Score))
        except (msgspec.DecodeError, RecursionError) as error:
            raise LlmgateError(f"{where}: not advice ({error}); remove that line") from None
    return stored


def advice_text(scores: Iterable[Score], prices: Mapping[str, Price]) -> str:
    """Sorted by case, so that two changes to different cases touch different parts of the file."""
    ordered = sorted(set(scores), key=lambda s: (s.case, s.judge, s.of, s.repeat, s.variant))
    priced = [
        _PriceLine(model, (price.input, price.output), price.cached, price.cache_write)
        for model, price in sorted(prices.items())
    ]
    return "".join(f"{as_text(line)}\n" for line in (_Head(FORMAT), *priced, *ordered))
