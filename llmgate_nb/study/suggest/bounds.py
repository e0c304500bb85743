"""Candidates that hold a count or a number within a round bound."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ... import checks
from ...checks.base import Check
from ...checks.counts import Counted, counter_of, number_in
from ...common.errors import count
from ...statistics.scores import Mask
from .measurements import Candidate, Measurements, OutputPart

_STEPS = (10, 12, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90)
WHOLE = [*range(10), *(step * 10**power for power in range(7) for step in _STEPS)]
_FRACTIONS = [step / 1000 for step in (1, 5, 10, 50, *range(100, 1000, 100), 950, 990)]
_NUMBERS: list[float] = sorted({sign * n for n in (*WHOLE, *_FRACTIONS) for sign in (1, -1)})
_COUNTS: dict[str, type[Counted]] = {
    "word": checks.WordCount,
    "sentence": checks.SentenceCount,
    "line": checks.LineCount,
    "character": checks.Length,
    "list item": checks.BulletCount,
    "heading": checks.HeadingCount,
}

Measured = Sequence[Sequence[float] | None]


def bounds(measured: Measurements, kind: str, place: OutputPart) -> list[Candidate]:
    """They do not depend on the marks, so all folds share them."""
    return measured.once(("bounds", kind, place), lambda: list(_bounds(measured, kind, place)))


def _bounds(measured: Measurements, kind: str, place: OutputPart) -> Iterator[Candidate]:
    if kind == "calls":
        made = measured.measure("call count", place, lambda view: len(view.calls()))
        for most, fails, rivals in limits(made, "max", WHOLE):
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
            yield from _both_ends(counter, place, name, counts, WHOLE, partial(_has, noun))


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
        for limit, fails, rivals in limits(values, end, grid):
            check = kind(**place.keys(end + name), **{end: limit})
            yield Candidate(
                check, f"{place.subject} {says(how, limit)}.", fails, rivals, exact=True
            )


def limits(values: Measured, end: str, grid: Sequence[Any]) -> list[tuple[Any, Mask, int]]:
    """Each limit that parts the values, the loosest first, with the cases beyond it."""
    sign = 1 if end == "max" else -1
    extreme = max if end == "max" else min
    worst = np.array([np.inf if v is None else sign * extreme(v) for v in values])
    seen = worst[np.isfinite(worst)]
    parting = [n for n in grid[::-sign] if len(seen) and seen.min() <= sign * n < seen.max()]
    return [(limit, worst > sign * limit, len(parting)) for limit in parting]
