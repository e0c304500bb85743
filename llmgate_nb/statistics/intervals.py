"""Rates and means with 95% intervals that hold for rare events and small samples."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Sequence

from scipy.stats import beta, binomtest

from .estimate import TAIL, Estimate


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
