"""Floors that an unchanged app seldom trips."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from scipy.stats import beta, betabinom

from .intervals import independent

POWER = 0.8


class Sample(NamedTuple):
    """A failure rate, and how many independent cases it is worth."""

    failure_rate: float
    size: int


def sample(failed: Sequence[bool], clusters: Sequence[Hashable]) -> Sample:
    return Sample(sum(failed) / len(failed), independent(clusters))


def floor(seen: Sample, risk: float) -> float:
    """The pass rate that the next recording falls below with a chance of at most `risk`.

    With one failure added to those seen, the beta-binomial prediction is the exact conditional
    test, so the bound holds at every true rate.
    """
    failures = seen.failure_rate * seen.size
    if seen.failure_rate == 1:
        return 0.0
    allowed = int(betabinom.ppf(1 - risk, seen.size, failures + 1, seen.size - failures))
    scale: int = 10 ** max(3, len(str(seen.size)))
    return (seen.size - allowed) * scale // seen.size / scale


def caught_from(seen: Sample, min_pass_rate: float) -> float:
    """The lowest true failure rate at which the floor trips in 4 recordings of 5."""
    allowed = math.floor(seen.size * (1 - min_pass_rate) + 1e-9)
    return float(beta.ppf(POWER, allowed + 1, seen.size - allowed))
