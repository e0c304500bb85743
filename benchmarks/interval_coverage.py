"""How often does each 95% interval cover the truth? A seeded simulation over a grid."""

import sys
from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np

from llmgate_nb.statistics import failure_rate
from llmgate_nb.statistics.intervals import Estimate, bounded_mean, rate
from llmgate_nb.statistics.queue_risk import Runs
from llmgate_nb.statistics.stability import disagreement

TRIALS = 2000
LEAST = 0.93
rng = np.random.default_rng(1)
Cells = Iterator[tuple[str, float]]


def covers(estimate: Estimate, truth: float) -> bool:
    return estimate.low <= truth <= estimate.high


def rates() -> Cells:
    """Flip rate, true-positive and true-negative rate, precision, recall and accuracy."""
    for size, truth in product((5, 10, 30, 200, 2000), (0.002, 0.01, 0.05, 0.2, 0.5)):
        exact = cache(rate)
        hits = [covers(exact(int(n), size), truth) for n in rng.binomial(size, truth, TRIALS)]
        yield f"{size} cases, rate {truth}", np.mean(hits)


def two_runs_disagree() -> Cells:
    for size, repeats, unsteady, chance in product((10, 200), (2, 5), (0.01, 0.2, 1), (0.05, 0.5)):
        passes = rng.binomial(repeats, chance * (rng.random((TRIALS, size)) < unsteady))
        truth = unsteady * 2 * chance * (1 - chance)
        hits = [covers(bounded_mean(disagreement(row, repeats), 0, 1), truth) for row in passes]
        yield (
            f"{size} cases, {repeats} repeats, {unsteady} of them fail with chance {chance}",
            np.mean(hits),
        )


def corrected_failure_rate() -> Cells:
    """The whole procedure, with its fall back to the labels alone for a weak judge."""
    judges = ((0.5, 0.5), (0.7, 0.2), (0.9, 0.05), (0.99, 0.01))
    estimate = cache(failure_rate.estimate)
    for size, labels, truth, (catches, false_alarms) in product(
        (200, 2000), (10, 30, 100), (0.02, 0.1, 0.4), judges
    ):
        hits = []
        for _ in range(TRIALS):
            bad = rng.random(size) < truth
            failed = rng.random(size) < np.where(bad, catches, false_alarms)
            strata = [
                failure_rate.Stratum(
                    int(side.sum()), int(side[:labels].sum()), int((side & bad)[:labels].sum())
                )
                for side in (failed, ~failed)
            ]
            hits.append(covers(estimate(*strata, failure_rate.Stratum(0, 0, 0))[1], truth))
        yield (
            f"{size} cases, {labels} labels, rate {truth}, judge {catches}/{false_alarms}",
            np.mean(hits),
        )


def paired_difference() -> Cells:
    """A group breaks or mends as a whole, and each of its rows follows with chance 0.8."""
    changes = ((0.005, 0), (0.02, 0), (0.02, 0.02), (0.1, 0.02), (0.3, 0.2), (0.9, 0))
    for groups, rows, (breaks, mends) in product((10, 30, 200), (1, 5), changes):
        sides = rng.choice([-1, 1, 0], (TRIALS, groups), p=[breaks, mends, 1 - breaks - mends])
        differences = sides * rng.binomial(rows, 0.8, (TRIALS, groups)) / rows
        hits = [covers(bounded_mean(row, -1, 1), 0.8 * (mends - breaks)) for row in differences]
        yield f"{groups} groups of {rows}, {breaks} break, {mends} mend", np.mean(hits)


def queue_risk() -> Cells:
    """100 cases with pass-or-fail scores; thresholds from three deviations below the mean to three above."""
    for repeats, unsteady, chance in product((2, 5, 20), (3, 30, 100), (0.05, 0.5)):
        chances = np.where(np.arange(100) < unsteady, 1 - chance, 1)
        means = (100 - rng.binomial(unsteady, chance, 1_000_000)) / 100
        thresholds = means.mean() + means.std() * np.array([-3, -1.5, 0, 1.5, 3])
        truths = [np.mean(means < threshold - 1e-9) for threshold in thresholds]
        hits = []
        for _ in range(TRIALS):
            runs = Runs((rng.random((100, repeats)) < chances[:, None]).astype(float).tolist(), 100)

            hits.append(list(map(covers, map(runs.risk, thresholds), truths)))
        yield (
            f"{repeats} repeats, {unsteady} cases fail with chance {chance}",
            np.mean(hits, axis=0).min(),
        )


def main() -> bool:
    print(f"Coverage of 95% intervals, {TRIALS:,} trials a cell")
    lowest = 1.0
    for grid in (rates, two_runs_disagree, corrected_failure_rate, paired_difference, queue_risk):
        cells = dict(grid())
        worst = min(cells, key=cells.__getitem__)
        median = np.median(list(cells.values()))
        print(
            f"  {grid.__name__}: {len(cells)} cells, median {median:.1%}, lowest {cells[worst]:.1%} ({worst})",
            flush=True,
        )
        lowest = min(lowest, cells[worst])
    return lowest >= LEAST


if __name__ == "__main__":
    sys.exit(not main())
