"""How often do exported floors trip on an unchanged app, and do they catch what export says?

Each trial draws a recording, sets a floor for each check that fails in it as export does, and draws
a second recording from the same app. Checks with no failure stay strict, outside the promise.
"""

import sys
from functools import cache

import numpy as np

from llmgate_nb.gate.false_alarms import FALSE_ALARMS, risk_each
from llmgate_nb.statistics import floors

TRIALS = 20_000
RATES = (0.002, 0.01, 0.02, 0.05, 0.2, 0.5)
# The sizes of the groups, and the correlation of failures within one.
LAYOUTS = {
    "50 cases": ([1] * 50, 0.0),
    "200 cases": ([1] * 200, 0.0),
    "2,000 cases": ([1] * 2000, 0.0),
    "100 groups of 5, half correlated": ([5] * 100, 0.5),
    "100 groups of 5, failing as one": ([5] * 100, 1.0),
    "100 groups of 1 to 10, failing as one": ([*range(1, 11)] * 10, 1.0),
}
rng = np.random.default_rng(1)
floor = cache(floors.floor)


def failures(
    sizes: list[int], correlation: float, rate: float, shape: tuple[int, ...]
) -> np.ndarray:
    if correlation == 0:
        return rng.binomial(sum(sizes), rate, shape)
    if correlation == 1:
        return sum(
            size * rng.binomial(sizes.count(size), rate, shape) for size in sorted(set(sizes))
        )
    spread = 1 / correlation - 1
    return sum(
        rng.binomial(size, rng.beta(rate * spread, (1 - rate) * spread, shape)) for size in sizes
    )


def false_alarms(sizes: list[int], correlation: float, rate: float, checks: int) -> float:
    total = sum(sizes)
    size = floors.sample([False] * total, [g for g, n in enumerate(sizes) for _ in range(n)]).size
    today, later = failures(sizes, correlation, rate, (2, TRIALS, checks)).tolist()
    trips = 0
    for seen, new in zip(today, later, strict=True):
        risk = risk_each(sum(map(bool, seen)))
        trips += any(
            before and (total - after) / total < floor(floors.Sample(before / total, size), risk)
            for before, after in zip(seen, new, strict=True)
        )
    return trips / TRIALS


def main() -> bool:
    print(f"False alarms of floors, {TRIALS:,} trials a cell; the worst of failure rates {RATES}")
    worst = 0.0
    for name, (sizes, correlation) in LAYOUTS.items():
        cells = [
            max(false_alarms(sizes, correlation, rate, checks) for rate in RATES)
            for checks in (1, 8)
        ]
        print(f"  {name}: 1 check {cells[0]:.2%}, 8 checks {cells[1]:.2%}")
        worst = max(worst, *cells)
    seen = floors.Sample(4 / 200, 200)
    lowest = floors.floor(seen, risk_each(8))
    rate = floors.caught_from(seen, lowest)
    caught = np.mean((200 - rng.binomial(200, rate, TRIALS)) / 200 < lowest)
    print(
        f"  4 of 200 fail, one of 8 floors: floor {lowest}; a rise to {rate:.1%} is caught in {caught:.1%}"
    )
    return worst <= FALSE_ALARMS and abs(caught - floors.POWER) < 0.01


if __name__ == "__main__":
    sys.exit(not main())
