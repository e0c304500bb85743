"""A rate, which never goes without its count and interval."""

from msgspec import Struct
from scipy.stats import binomtest


class Rate(Struct, frozen=True):
    """`count` of `total`, with a 95% interval. With a total of 0 the value is None."""

    count: int
    total: int
    low: float
    high: float

    @property
    def value(self) -> float | None:
        return self.count / self.total if self.total else None

    def __str__(self) -> str:
        if self.value is None:
            return "no cases"
        return f"{self.count:,} of {self.total:,}, {self.value:.1%} ({self.low:.1%} to {self.high:.1%})"

    def columns(self, name: str) -> dict[str, float | None]:
        """For a frame: the value and the interval's ends."""
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def rate(count: int, total: int) -> Rate:
    """Clopper and Pearson's exact interval, which holds at rare rates where Wilson's does not."""
    if not total:
        return Rate(0, 0, 0.0, 1.0)
    interval = binomtest(count, total).proportion_ci(0.95, "exact")
    return Rate(count, total, float(interval.low), float(interval.high))
