"""Wobble: how much a true pass rate moves from night to night, beyond what its cases explain.

A few nights say little about it. So each possible size gets a weight, and a p-value is the weighted
mean of the p-values at each size.
"""

from collections.abc import Sequence

import numpy as np

from ..statistics.scores import Floats

# Standard deviations, as shares, and how likely each is before any night has been seen.
_SIZES = np.array([0, 0.005, 0.01, 0.015, 0.02, 0.03, 0.04, 0.06, 0.09, 0.14, 0.2])
_AT_FIRST = np.array([0.2, 0.1, 0.1, 0.1, 0.15, 0.15, 0.1, 0.05, 0.03, 0.01, 0.01])
VARIANCES = _SIZES**2
_SHARED = 0.8  # The chance that judges wobble alike, as they read the same app on the same night.
_OUTLIER = 16  # In variances. A step this large is an incident, and no sign of the usual wobble.
_MEDIAN_STEP = 0.455  # Of a normal variable's square, in variances.


def evidence(rates: Sequence[float], explained: float) -> Floats:
    """The log-likelihood of each size. `explained` is a night's variance with no wobble."""
    # Steps from night to night, unlike a variance, are hardly moved by an earlier change or a trend.
    steps = np.diff(rates) ** 2 / 2
    most = _OUTLIER * max(explained, float(np.median(steps)) / _MEDIAN_STEP)
    freedom = 2 * len(steps) / 3  # Neighbouring steps share a night.
    variances = explained + VARIANCES
    found: Floats = -freedom / 2 * (np.log(variances) + np.minimum(steps, most).mean() / variances)
    return found


def weights(own: Floats, others: Sequence[Floats]) -> Floats:
    """Of each size, from a series' own evidence and from that of the other series of its kind."""
    by_others = _updated(_AT_FIRST, sum(others, np.zeros_like(own)))
    return _updated(_SHARED * by_others + (1 - _SHARED) * _AT_FIRST, own)


def _updated(before: Floats, log_likelihood: Floats) -> Floats:
    after: Floats = before * np.exp(log_likelihood - log_likelihood.max())
    return after / float(after.sum())
