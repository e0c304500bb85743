"""A value with its interval, and the interval of a mean. It needs only the base install, as `diff` does."""

import math
from collections.abc import Sequence
from statistics import fmean

from msgspec import Struct

TAIL = 0.025
# Judgements and labels carry over to unchanged outputs, so leaving out more changed ones than this
# share could hide a change.
FEW_UNMEASURED = 0.05
_PRECISION = 1e-14
_TINY = 1e-300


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


def bounded_mean(
    values: Sequence[float], least: float, most: float, tail: float = TAIL
) -> Estimate:
    """The mean of values that lie between two bounds. Each end is wrong with the chance `tail`.

    Each end is a quantile of the Bayesian bootstrap of the values plus one more at that bound. So it
    allows for a value not yet seen, which the plain bootstrap does not; on 0s and 1s it is exact.
    """
    if not len(values):
        return Estimate(value=None, low=least, high=most, total=0)
    ends = []
    for bound, level in ((least, tail), (most, 1 - tail)):
        points = [*map(float, values), bound]
        start = min(points)
        width = max(points) - start or 1
        scaled = [(point - start) / width for point in points]
        mean = fmean(scaled)
        variance = fmean([(point - mean) ** 2 for point in scaled])
        ends.append(start + width * quantile(mean, variance / (len(points) + 1), level))
    return Estimate(value=fmean(values), low=ends[0], high=ends[1], total=len(values))


def quantile(mean: float, variance: float, level: float) -> float:
    """Of the beta distribution with this mean and variance."""
    if variance <= 0 or not 0 < mean < 1:
        return float(mean)
    size = mean * (1 - mean) / variance - 1
    low, high = 0.0, 1.0
    while high - low > _PRECISION:
        middle = (low + high) / 2
        if _beta_below(middle, mean * size, (1 - mean) * size) < level:
            low = middle
        else:
            high = middle
    return float(low + high) / 2


def _beta_below(x: float, a: float, b: float) -> float:
    """The beta distribution's share below x."""
    if x > (a + 1) / (a + b + 2):  # The fraction converges quickly only on the lower side.
        return 1 - _lower_tail(1 - x, b, a)
    return _lower_tail(x, a, b)


def _lower_tail(x: float, a: float, b: float) -> float:
    """By the continued fraction of DLMF 8.17.22, evaluated by Lentz's method."""
    fraction, above, below, step, change = 1.0, 1.0, 0.0, 0, 0.0
    while abs(change - 1) > _PRECISION:
        step += 1
        m = step // 2
        top = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        term = top * x / ((a + step - 1) * (a + step))
        below = 1 / (1 + term * below or _TINY)
        above = 1 + term / above or _TINY
        change = above * below
        fraction *= change
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / (a * fraction)
