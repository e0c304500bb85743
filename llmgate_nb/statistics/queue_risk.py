"""Were a judge's mean score the merge gate, how often would an unchanged commit be blocked?"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean, harmonic_mean
from typing import SupportsFloat

import numpy as np
from scipy.stats import norm

from ..common.errors import LlmgateError, count
from ..common.jsontext import Row
from .intervals import TAIL, Estimate, rate
from .result import EstimateTable
from .scores import JudgedCase, ScoreTable

REPLAYS = 10_000
_MANY = 10  # With this many cases whose score varies, the mean of a run is near enough to normal.
_DRAWN = 300  # Beyond so many different sets of scores, the steadiest are summed as a normal.
_Z = float(norm.ppf(1 - TAIL))
_SLACK = 1e-9  # A mean that equals the threshold passes, however it was rounded.


class Runs:
    """The mean scores that runs of the judge could give, from each case's repeats."""

    def __init__(self, repeats: Sequence[Sequence[float]], cases: int) -> None:
        """Cases that share their judgements come as one entry, with each score times their number."""
        self._cases = cases
        self.mean = math.fsum(map(fmean, repeats)) / cases
        self.observed = [
            math.fsum(scores[run] if run < len(scores) else fmean(scores) for scores in repeats)
            / cases
            for run in range(max(map(len, repeats)))
        ]
        alike = Counter(tuple(sorted(scores)) for scores in repeats if min(scores) < max(scores))
        variances = np.repeat([np.var(scores, ddof=1) for scores in alike], list(alike.values()))
        self.spread = math.sqrt(variances.sum()) / self._cases
        self._many = alike.total() >= _MANY
        shifts = _replayed(alike) / self._cases
        if self._many:
            # Drawing from a few repeats understates how much a new one differs.
            shifts *= self.spread / shifts.std()
            self._freedom = variances.sum() ** 2 / (variances**2).sum()
            self._repeats = harmonic_mean([len(scores) for scores in alike.elements()])
            self._step = max(scores[-1] - scores[0] for scores in alike) / self._cases
        self._replays = np.sort(self.mean + shifts)

    def blocked(self, threshold: float) -> int:
        """How many of the runs that were really made fall below the threshold."""
        return sum(mean < threshold - _SLACK for mean in self.observed)

    def risk(self, threshold: float) -> Estimate:
        value = self._below(threshold)
        if self._many:
            # The centre and the spread are both estimates. With rare flips they err together, so
            # their errors add up whole. And a run's mean moves in steps.
            centre = self.spread / math.sqrt(self._repeats)
            spread = abs(threshold - self.mean) / math.sqrt(2 * self._freedom)
            margin = _Z * (centre + spread) + self._step / 2
            # The replays cannot tell a very small chance from none.
            low = math.floor(1000 * min(self._below(threshold - margin), 0.999)) / 1000
            high = math.ceil(1000 * max(self._below(threshold + margin), 0.001)) / 1000
        else:
            exact = rate(self.blocked(threshold), len(self.observed))
            low, high = min(exact.low, value), max(exact.high, value)
        return Estimate(value=value, low=low, high=high, total=self._cases)

    def _below(self, threshold: float) -> float:
        return float(np.searchsorted(self._replays, threshold - _SLACK)) / REPLAYS


def _replayed(alike: Counter[tuple[float, ...]]) -> np.ndarray:
    """For each replay, how far its total lies from the mean total. Cases with the same scores are drawn together."""
    rng = np.random.default_rng(0)
    totals = np.zeros(REPLAYS)
    weights = {scores: cases * float(np.var(scores)) for scores, cases in alike.items()}
    light = set(sorted(weights, key=lambda scores: (weights[scores], scores))[:-_DRAWN])
    if light:
        totals += rng.normal(0, math.sqrt(math.fsum(map(weights.__getitem__, light))), REPLAYS)
    for scores, cases in sorted(item for item in alike.items() if item[0] not in light):
        values, times = np.unique(scores, return_counts=True)
        totals += rng.multinomial(cases, times / len(scores), REPLAYS) @ (values - fmean(scores))
    return totals


class QueueRisk(EstimateTable):
    """`risk` is the chance of a block at `threshold`; the rows give it for a range of thresholds."""

    _most_shown = 20

    def __init__(self, scores: ScoreTable, threshold: float) -> None:
        if not isinstance(threshold, SupportsFloat) or not math.isfinite(threshold):
            raise LlmgateError(f"the threshold must be a number, not {threshold!r}")
        weighted = zip(scores.rows, scores.weights.tolist(), strict=True)
        judged = [(found, n) for row, n in weighted if n and (found := _by_repeat(row))]
        self._cases = sum(n for _, n in judged)
        repeated = sum(n for found, n in judged if len(found) > 1)
        if repeated <= self._cases / 2:
            raise LlmgateError(
                f"judge {scores.judge.id} has repeats for {repeated:,} of {count(len(scores.rows), 'case')}, "
                f"and {count(scores.total_failed, 'failed judgement')}; call study.judge(…, repeats=5) first"
            )
        self.judge = scores.judge.id
        self.threshold = float(threshold)
        self.failed = scores.total_failed
        self._once = self._cases - repeated
        self._left_out = len(scores.rows) - self._cases
        self._runs = Runs([[score * n for score in found] for found, n in judged], self._cases)
        self.mean = self._runs.mean
        self.run_means = self._runs.observed
        self.risk = self.at(self.threshold)

    def at(self, threshold: float) -> Estimate:
        """The risk at any other threshold."""
        return self._runs.risk(threshold)

    def _entries(self, steps: int = 61) -> list[Row]:
        reach = 4 * self._runs.spread or 0.05 * (abs(self.mean) or 1)
        around = np.linspace(self.mean - reach, self.mean + reach, steps).tolist()
        return [
            {
                "threshold": t,
                "blocked": self.at(t),
                "runs_blocked": self._runs.blocked(t),
                "runs": len(self.run_means),
            }
            for t in sorted({*around, self.threshold})
        ]

    def _shown(self) -> list[Row]:
        return self._readable(self._entries(9))

    def _notes(self) -> list[str]:
        return [
            f"A gate on {self.judge}'s mean score at {self.threshold:g} would block an unchanged commit "
            f"{self.risk} of the time.",
            f"Its {count(len(self.run_means), 'run')} on {count(self._cases, 'case')} scored from "
            f"{min(self.run_means):.3f} to {max(self.run_means):.3f}. Failed judgements: {self.failed:,}. "
            f"Cases judged once: {self._once:,}. Left out, with no output or no score: {self._left_out:,}.",
        ]


def _by_repeat(judged: JudgedCase) -> list[float]:
    """A pairwise judge's score for one repeat is the mean of its two orders."""
    repeats = defaultdict(list)
    for key, judgement in judged.judgements.items():
        if judgement.score is not None:
            repeats[key.repeat].append(judgement.score)
    return [fmean(scores) for scores in repeats.values()]
