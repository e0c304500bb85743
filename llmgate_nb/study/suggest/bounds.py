"""Candidates that hold a count or a number within a round bound."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from ... import checks
from ...checks.base import Check, found_pieces
from ...checks.counts import Counted, counter_of, number_in
from ...checks.grounding import stem
from ...checks.secrets import find_secrets
from ...common.errors import count
from ...statistics.scores import Mask
from .measurements import Candidate, Measurements, OutputPart, among

_STEPS = (10, 12, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90)
_WHOLE = [*range(10), *(step * 10**power for power in range(7) for step in _STEPS)]
_FRACTIONS = [step / 1000 for step in (1, 5, 10, 50, *range(100, 1000, 100), 950, 990)]
_NUMBERS: list[float] = sorted({sign * n for n in (*_WHOLE, *_FRACTIONS) for sign in (1, -1)})
_ABSENT = [*range(30), *range(30, 100, 5), *(n for n in _WHOLE if n >= 100)]
_COUNTS: dict[str, type[Counted]] = {
    "word": checks.WordCount,
    "sentence": checks.SentenceCount,
    "line": checks.LineCount,
    "character": checks.Length,
    "list item": checks.BulletCount,
    "heading": checks.HeadingCount,
}
_UNITS = ("numbers", "urls", "names", "quotations", "words")
_MOST_IGNORED = 60

Measured = Sequence[Sequence[float] | None]
_Pieces = list[list[str]] | None  # Of one case: for each value at a place, what was found in it.


def bounds(measured: Measurements, kind: str, place: OutputPart) -> list[Candidate]:
    """They do not depend on the marks, so all folds share them."""
    return measured.once(("bounds", kind, place), lambda: list(_bounds(measured, kind, place)))


def _bounds(measured: Measurements, kind: str, place: OutputPart) -> Iterator[Candidate]:
    if kind == "calls":
        made = measured.measure("call count", place, lambda view: len(view.calls()))
        for most, fails, rivals in _limits(made, "max", _WHOLE):
            check = checks.ToolSequence(id="max-calls", max_calls=most)
            yield Candidate(check, f"It makes at most {count(most, 'tool call')}.", fails, rivals)
    elif kind == "number":
        values = measured.measure("number", place, lambda view: float(number_in(view)))
        yield from _both_ends(checks.Number, place, "", values, _NUMBERS, "is {} {}".format)
    else:
        nouns = _COUNTS if kind == "prose" else {"item": checks.Length}
        for noun, counter in nouns.items():
            counts = measured.measure(noun, place, counter_of(counter))
            name = f"-{noun.replace(' ', '-')}s"
            yield from _both_ends(counter, place, name, counts, _WHOLE, partial(_has, noun))


def _has(noun: str, how: str, limit: int) -> str:
    return f"has {how} {count(limit, noun)}"


def _both_ends(
    kind: Callable[..., Check],
    place: OutputPart,
    name: str,
    values: Measured,
    grid: Sequence[float],
    says: Callable[[str, Any], str],
) -> Iterator[Candidate]:
    for end, how in (("max", "at most"), ("min", "at least")):
        for limit, fails, rivals in _limits(values, end, grid):
            check = kind(**place.keys(end + name), **{end: limit})
            yield Candidate(
                check, f"{place.subject} {says(how, limit)}.", fails, rivals, counted=True
            )


def _limits(values: Measured, end: str, grid: Sequence[Any]) -> list[tuple[Any, Mask, int]]:
    """Each limit that parts the values, the loosest first, with the cases beyond it."""
    sign = 1 if end == "max" else -1
    extreme = max if end == "max" else min
    worst = np.array([np.inf if v is None else sign * extreme(v) for v in values])
    seen = worst[np.isfinite(worst)]
    parting = [n for n in grid[::-sign] if len(seen) and seen.min() <= sign * n < seen.max()]
    return [(limit, worst > sign * limit, len(parting)) for limit in parting]


def grounding(
    measured: Measurements, place: OutputPart, good: Mask, units: Sequence[str] = _UNITS
) -> Iterator[Candidate]:
    """What many good outputs add to their passages is the app's own wording, and is ignored."""
    for unit in units:
        keys: dict[str, Any] = {**place.keys(f"grounded-{unit}"), "unit": unit}
        found = measured.measure(unit, place, partial(found_pieces, checks.Grounded(**keys)))
        key = stem if unit == "words" else str.casefold
        ignored = _habits(among(found, good), key) if unit in ("words", "names", "urls") else {}
        secrets = "\n".join(measured.secrets)
        ignored = {
            name: piece for name, piece in ignored.items() if piece.casefold() not in secrets
        }
        keyed = measured.once(("keyed", unit, place), partial(_keyed, found, key))
        limits = measured.once(
            ("limits", unit, place, frozenset(ignored)), partial(_limits_on_new, keyed, ignored)
        )
        for most, fails, rivals in limits:
            check = checks.Grounded(**keys, max=most, ignore=sorted(ignored.values()))
            noun = "URLs" if unit == "urls" else unit
            how = f"at most {most} different" if most else "no"
            says = (
                f"{place.subject} has {how} {noun} that are in neither the passages nor the input."
            )
            yield Candidate(check, says, fails, rivals, counted=True)


def _limits_on_new(
    keyed: Sequence[_Pieces], ignored: Container[str]
) -> list[tuple[Any, Mask, int]]:
    counts = [
        [len([name for name in names if name not in ignored]) for names in row] if row else None
        for row in keyed
    ]
    return _limits(counts, "max", _ABSENT)


def _keyed(found: Sequence[_Pieces], key: Callable[[str], str]) -> list[_Pieces]:
    return [row and [list(map(key, pieces)) for pieces in row] for row in found]


def _habits(found: Sequence[_Pieces], key: Callable[[str], str]) -> dict[str, str]:
    """The commonest spelling of each piece that a tenth of the outputs have."""
    rows = [set(chain.from_iterable(row)) for row in found if row]
    written = Counter(chain.from_iterable(rows))
    key_of = {piece: key(piece) for piece in written}
    outputs = Counter(chain.from_iterable(set(map(key_of.__getitem__, row)) for row in rows))
    spellings: Counter[str] = Counter()
    for piece, times in written.items():
        spellings[piece if "/" in piece else piece.lower()] += times
    usual = sorted(
        (n for n in outputs if outputs[n] >= max(5, len(rows) / 10)), key=lambda n: (-outputs[n], n)
    )
    kept = set(usual[:_MOST_IGNORED])
    return {
        key(piece): piece
        for piece in sorted(spellings, key=lambda piece: (spellings[piece], piece))
        if key(piece) in kept and not any(find_secrets(piece))
    }
