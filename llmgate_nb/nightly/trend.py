"""Whether a pass rate has moved by more than its noise."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from scipy.special import chdtrc, ndtr, ndtri, stdtr

from .history import Night, Point

LEARNING = 7  # Nights of one series before it is tested.
_USUAL = 28  # The most nights that a sudden change is held against.
_SLOW = 7


class Seen(NamedTuple):
    night: Night
    judged: set[str]
    failed: set[str]


class Shift(NamedTuple):
    """The last `nights` against those before them."""

    nights: int
    before: float
    after: float
    p: float  # One-sided, for a move in this direction.


class Trend:
    def __init__(self, point: Point, nights: Sequence[Night]) -> None:
        """`nights` end with the point's own."""
        self.point = point
        self.seen = [
            Seen(night, judged, judged.intersection(p.failed))
            for night in nights
            for p in night.points
            if (p.kind, p.id, p.series) == (point.kind, point.id, point.series)
            and (judged := night.judged(p))
        ]
        earlier = (
            p for n in nights[-2:-1] for p in n.points if (p.kind, p.id) == (point.kind, point.id)
        )
        self.restarted = any(p.series != point.series for p in earlier)

    @property
    def learning(self) -> bool:
        return len(self.seen) <= LEARNING

    @property
    def rates(self) -> list[float]:
        return [1 - len(seen.failed) / len(seen.judged) for seen in self.seen]

    @cached_property
    def shifts(self) -> dict[int, Shift]:
        """Over the last night, the last two, and for a slow decline the last seven."""
        spans = {1: self.seen[-1 - _USUAL :], 2: self.seen[-2 - _USUAL :], _SLOW: self.seen}
        return {
            n: _Window(span, n, self.point).shift()
            for n, span in spans.items()
            if len(span) - n >= LEARNING
        }

    def band(self, level: float = 0.95) -> tuple[float, float] | None:
        """Where one quiet night should lie."""
        if self.learning:
            return None
        window = _Window(self.seen[-1 - _USUAL :], 1, self.point)
        usual = fmean(self.rates[-1 - _USUAL : -1])
        reach = ndtri((1 + level) / 2) * math.sqrt(
            max(window.expected(usual, window.sizes[-1]), window.observed)
        )
        return max(0.0, usual - reach), min(1.0, usual + reach)


class _Window:
    def __init__(self, span: Sequence[Seen], nights: int, point: Point) -> None:
        self._nights = nights
        asked = [s.night.frozen if point.kind == "frozen" else s.night.cases for s in span]
        common = set(asked[-1]).intersection(*asked)
        # Where most cases come back every night, only those count: a hard new case is no decline.
        fixed = 2 * len(common) > len(asked[-1]) and all(seen.judged & common for seen in span)
        if fixed:
            span = [Seen(s.night, s.judged & common, s.failed & common) for s in span]
        self.sizes = [len(seen.judged) for seen in span]
        self._rates = [1 - len(seen.failed) / len(seen.judged) for seen in span]
        # Successive differences, unlike a variance, are hardly moved by an earlier change or a trend.
        steps = [(a - b) ** 2 / 2 for a, b in pairwise(self._rates[:-nights])]
        self.observed, self._freedom = fmean(steps), 2 * len(steps) / 3
        self._flipping, self._drawn = 0.0, len(asked[-1]) / (span[-1].night.worth or len(asked[-1]))
        if fixed:
            pairs = [
                (a.judged & b.judged, a.failed ^ b.failed) for a, b in pairwise(span[:-nights])
            ]
            flips = sum(len(both & differing) for both, differing in pairs)
            self._flipping = flips / 2 / max(1, sum(len(both) for both, _ in pairs))
            # Cases that got no judgement make the rest a sample.
            ever = set().union(*(seen.judged for seen in span))
            self._drawn = 1 - fmean(self.sizes) / len(ever)

    def expected(self, rate: float, size: float) -> float:
        """A night's variance from flips and sampling, with one case more since rare events are lumpy."""
        return (self._flipping + self._drawn * rate * (1 - rate)) / size + 1 / size**2

    def shift(self) -> Shift:
        n = self._nights
        before, after = fmean(self._rates[:-n]), fmean(self._rates[-n:])
        old, new = (
            1 / fmean(1 / size for size in part) for part in (self.sizes[:-n], self.sizes[-n:])
        )
        usual = fmean(self._rates)
        variance = max(self.expected(usual, new), self.observed) / n + max(
            self.expected(usual, old), self.observed
        ) / (len(self.sizes) - n)
        z = max(0.0, abs(after - before) - 0.5 / new / n) / math.sqrt(variance)
        # If history is plainly noisier than its cases explain, the noise is known only roughly.
        rough = (
            chdtrc(self._freedom, self._freedom * self.observed / self.expected(usual, old)) < 0.01
        )
        return Shift(n, before, after, float(stdtr(self._freedom, -z) if rough else ndtr(-z)))
