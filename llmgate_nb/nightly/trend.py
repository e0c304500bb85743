"""Whether a pass rate has moved by more than its noise.

Wobble is how much a true pass rate moves from night to night, beyond what its cases explain. A few
nights say little about it, so a p-value is the weighted mean of the p-values at each possible size.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ..statistics.scores import Floats
from .history import Night, Point

LEARNING = 7  # Nights of one series before it is tested.
_USUAL = 28  # The most nights that a sudden change is held against.
_SLOW = 7
# Sizes of wobble, as standard deviations, and how likely each is before any night has been seen.
_SIZES = np.array([0, 0.005, 0.01, 0.015, 0.02, 0.03, 0.04, 0.06, 0.09, 0.14, 0.2])
_AT_FIRST = np.array([0.2, 0.1, 0.1, 0.1, 0.15, 0.15, 0.1, 0.05, 0.03, 0.01, 0.01])
_VARIANCES = _SIZES**2
_SHARED = 0.8  # The chance that judges wobble alike, as they read the same app on the same night.
_OUTLIER = 16  # In variances. A step this large is an incident, and no sign of the usual wobble.
_MEDIAN_STEP = 0.455  # Of a normal variable's square, in variances.


class Seen(NamedTuple):
    night: Night
    judged: set[str]
    failed: set[str]

    @property
    def rate(self) -> float:
        return 1 - len(self.failed) / len(self.judged)


class Shift(NamedTuple):
    """The last `nights` against those before them."""

    nights: int
    before: float
    after: float
    p: float  # One-sided, for a move in this direction.
    lasts: bool  # False if it rests on one bad night, or is over by tonight.
    earlier: Sequence[Seen]  # The nights that it was tested against.


class Trend:
    def __init__(self, point: Point, nights: Sequence[Night]) -> None:
        """`nights` end with the point's own."""
        self.point = point
        self.others: Sequence[Trend] = ()  # Of the same kind.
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
        return [seen.rate for seen in self.seen]

    @cached_property
    def windows(self) -> dict[int, "_Window"]:
        """For the last night, the last two, and for a slow decline the last seven."""
        # One night with a handful of cases would blur the weeks after it.
        size = len(self.seen[-1].judged)
        full = [seen for seen in self.seen if 2 * len(seen.judged) >= size]
        seen = full if len(full) > LEARNING else self.seen
        spans = {1: seen[-1 - _USUAL :], 2: seen[-2 - _USUAL :], _SLOW: seen}
        return {
            n: _Window(span, n, self.point) for n, span in spans.items() if span[n + LEARNING - 1 :]
        }

    @cached_property
    def shifts(self) -> dict[int, Shift]:
        return {n: window.shift(self._wobble(n)) for n, window in self.windows.items()}

    def _wobble(self, nights: int) -> Floats:
        others = [t.windows[nights].evidence for t in self.others if nights in t.windows]
        return _wobble_weights(self.windows[nights].evidence, others)

    def band(self, level: float = 0.95) -> tuple[float, float] | None:
        """Where one quiet night should lie."""
        if self.learning:
            return None
        window, usual = self.windows[1], median(self.rates[-1 - _USUAL : -1])
        variance = window.explained(usual, window.sizes[-1]) + self._wobble(1) @ _VARIANCES
        reach = ndtri((1 + level) / 2) * math.sqrt(variance)
        return max(0.0, usual - reach), min(1.0, usual + reach)


def trends(nights: Sequence[Night]) -> list[Trend]:
    """One for each point of the last night."""
    found = [Trend(point, nights) for point in nights[-1].points if nights[-1].judged(point)]
    for trend in found:
        trend.others = [t for t in found if t is not trend and t.point.kind == trend.point.kind]
    return found


class _Window:
    def __init__(self, span: Sequence[Seen], nights: int, point: Point) -> None:
        self._nights, self._earlier = nights, span[:-nights]
        asked = [s.night.asked(point.kind) for s in span]
        common = set(asked[-1]).intersection(*asked)
        # Where most cases come back every night, only those count: a hard new case is no decline.
        fixed = 2 * len(common) > len(asked[-1]) and all(seen.judged & common for seen in span)
        if fixed:
            span = [Seen(s.night, s.judged & common, s.failed & common) for s in span]
        self.sizes = [len(seen.judged) for seen in span]
        self._rates = [seen.rate for seen in span]
        self._flipping, self._drawn = 0.0, span[-1].night.cluster_size(point.kind)
        if fixed:
            pairs = [
                (a.judged & b.judged, a.failed ^ b.failed) for a, b in pairwise(span[:-nights])
            ]
            flips = sum(len(both & differing) for both, differing in pairs)
            self._flipping = flips / 2 / max(1, sum(len(both) for both, _ in pairs))
            # Cases that got no judgement make the rest a sample.
            ever = set().union(*(seen.judged for seen in span))
            self._drawn = 1 - fmean(self.sizes) / len(ever)
        self._old_size, self._new_size = (
            1 / fmean(1 / size for size in part)
            for part in (self.sizes[:-nights], self.sizes[-nights:])
        )
        self._usual = fmean(self._rates)
        self.evidence = _wobble_evidence(
            self._rates[:-nights], self.explained(self._usual, self._old_size)
        )

    def explained(self, rate: float, size: float) -> float:
        """A night's variance from flips and sampling, with one case more since rare events are lumpy."""
        return (self._flipping + self._drawn * rate * (1 - rate)) / size + 1 / size**2

    def shift(self, wobbles: Floats) -> Shift:
        n = self._nights
        before, after = fmean(self._rates[:-n]), fmean(self._rates[-n:])
        old, new = (
            self.explained(self._usual, size) + _VARIANCES
            for size in (self._old_size, self._new_size)
        )
        distance = max(0.0, abs(after - before) - 0.5 / self._new_size / n)
        p = wobbles @ ndtr(-distance / np.sqrt(new / n + old / len(self._earlier)))
        direction = math.copysign(1, after - before)
        moves = [direction * (rate - before) for rate in self._rates[-n:]]
        lasts = n == 1 or (moves[-1] >= fmean(moves[:-1]) / 3 and median(moves) >= fmean(moves) / 2)
        return Shift(n, before, after, float(p), lasts, self._earlier)


def _wobble_evidence(rates: Sequence[float], explained: float) -> Floats:
    """The log-likelihood of each size of wobble. `explained` is a night's variance with no wobble."""
    # Steps from night to night, unlike a variance, are hardly moved by an earlier change or a trend.
    steps = np.diff(rates) ** 2 / 2
    most = _OUTLIER * max(explained, float(np.median(steps)) / _MEDIAN_STEP)
    freedom = 2 * len(steps) / 3  # Neighbouring steps share a night.
    variances = explained + _VARIANCES
    found: Floats = -freedom / 2 * (np.log(variances) + np.minimum(steps, most).mean() / variances)
    return found


def _wobble_weights(own: Floats, others: Sequence[Floats]) -> Floats:
    """Of each size, from a series' own evidence and from that of the other series of its kind."""
    by_others = _updated(_AT_FIRST, sum(others, np.zeros_like(own)))
    return _updated(_SHARED * by_others + (1 - _SHARED) * _AT_FIRST, own)


def _updated(before: Floats, log_likelihood: Floats) -> Floats:
    after: Floats = before * np.exp(log_likelihood - log_likelihood.max())
    return after / float(after.sum())
