"""Rates and means with 95% intervals that hold for rare events and small samples."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
from msgspec import Struct
from scipy.stats import beta, binomtest

TAIL = 0.025


class Estimate(Struct, frozen=True, kw_only=True):
    """A value with its 95% interval, from `total` cases. With no cases the value is None."""

    value: float | None
    low: float
    high: float
    total: int

    def __str__(self) -> str:
        if self.value is None:
            return "no cases"
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})"


class Rate(Estimate, frozen=True, kw_only=True):
    """`count` of `total`."""

    count: int

    def __str__(self) -> str:
        return (
            f"{self.count:,} of {self.total:,}, {super().__str__()}" if self.total else "no cases"
        )


def rate(count: int, total: int) -> Rate:
    """Clopper and Pearson's exact interval, which holds at rare rates where Wilson's does not."""
    if not total:
        return Rate(value=None, low=0.0, high=1.0, count=0, total=0)
    low, high = binomtest(count, total).proportion_ci(1 - 2 * TAIL, "exact")
    return Rate(value=count / total, low=float(low), high=float(high), count=count, total=total)


def share(hits: Sequence[bool]) -> Rate:
    return rate(sum(hits), len(hits))


def independent(clusters: Sequence[Hashable]) -> int:
    """What cases are worth if a cluster passes or fails as one. By Kish, unequal ones count for less."""
    return len(clusters) ** 2 // max(1, sum(size**2 for size in Counter(clusters).values()))


def clustered(hits: Sequence[bool], clusters: Sequence[Hashable]) -> Rate:
    """As `share`, with the interval of as many cases as the clusters are worth."""
    if not hits:
        return rate(0, 0)
    value, size = sum(hits) / len(hits), independent(clusters)
    yes, no = value * size, (1 - value) * size
    return Rate(
        value=value,
        low=float(beta.ppf(TAIL, yes, no + 1)) if yes else 0.0,
        high=float(beta.ppf(1 - TAIL, yes + 1, no)) if no else 1.0,
        count=sum(hits),
        total=len(hits),
    )


def needed(seen: float, limit: float) -> int | None:
    """How many cases at the rate `seen` put the one-sided 95% bound within `limit`, if a million do."""

    def enough(size: int) -> bool:
        return bool(beta.ppf(0.95, seen * size + 1, (1 - seen) * size) <= limit)

    most = 1_000_000
    return bisect_left(range(most), True, 1, key=enough) if seen < limit and enough(most) else None


def bounded_mean(values: Sequence[float], least: float, most: float) -> Estimate:
    """The mean of values that lie between two bounds.

    Each end is a quantile of the Bayesian bootstrap of the values plus one more at that bound. So it
    allows for a value not yet seen, which the plain bootstrap does not; on 0s and 1s it is exact.
    """
    if not len(values):
        return Estimate(value=None, low=least, high=most, total=0)
    ends = []
    for bound, level in ((least, TAIL), (most, 1 - TAIL)):
        points = np.append(values, bound)
        start, width = points.min(), np.ptp(points) or 1
        scaled = (points - start) / width
        ends.append(
            float(start + width * quantile(scaled.mean(), scaled.var() / (len(points) + 1), level))
        )
    return Estimate(value=float(np.mean(values)), low=ends[0], high=ends[1], total=len(values))


def quantile(mean: float, variance: float, level: float) -> float:
    """Of the beta distribution with this mean and variance."""
    if variance <= 0 or not 0 < mean < 1:
        return float(mean)
    size = mean * (1 - mean) / variance - 1
    return float(beta.ppf(level, mean * size, (1 - mean) * size))
