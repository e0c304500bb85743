"""How often does the nightly alert on a quiet night, and how soon on a real drop? A seeded simulation."""

import datetime as dt
import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from llmgate_nb.nightly.alerts import Alert, trend_alerts
from llmgate_nb.nightly.history import Night, Point
from llmgate_nb.nightly.trend import LEARNING, trends

JUDGES, CHECKS, CASES, FROZEN = 5, 5, 200, 50
QUIET, RUN, TRIALS = 10_000, 40, 1000
# A case's chance to pass is beta with mean 0.8. Two runs then disagree on 14% of cases, as for the demo's judge.
SHAPE = 0.64, 0.16
Loss = Callable[[int], float]


def simulate(
    seed: list[int], fixed: bool, nights: int, first: int, app: Loss, judge: Loss, wobble: float = 0
) -> list[list[Alert]]:
    """The alerts of each night from `first` on. The losses are shares of the passes of judge 0."""
    rng = np.random.default_rng(seed)
    chances, anchors = rng.beta(*SHAPE, (JUDGES, CASES)), rng.beta(*SHAPE, (JUDGES, FROZEN))
    history, found, frozen = [], [], np.array([f"f{n}" for n in range(FROZEN)])
    for day in range(nights):
        ids = np.array([f"{'' if fixed else day}-{n}" for n in range(CASES)])
        today = chances if fixed else rng.beta(*SHAPE, (JUDGES, CASES))
        series = [("check", n, ids, 1 - 0.02 * n) for n in range(CHECKS)]
        for n in range(JUDGES):
            kept, steady = (1 - app(day), 1 - judge(day)) if n == 0 else (1, 1)
            series.append(
                ("judge", n, ids, today[n] * kept * steady * (1 - abs(rng.normal(0, wobble))))
            )
            series.append(("frozen", n, frozen, anchors[n] * steady))
        points = [
            Point(
                kind=kind,
                id=f"{kind == 'check'}{n}",
                series="",
                failed=names[rng.random(len(names)) >= chance].tolist(),
            )
            for kind, n, names, chance in series
        ]
        date = dt.date(2000, 1, 1) + dt.timedelta(day)
        history.append(
            Night(
                format=1,
                date=date,
                source="given",
                cases=ids.tolist(),
                frozen=frozen.tolist(),
                points=points,
            )
        )
        if day >= first:
            found.append([raised.alert for raised in trend_alerts(trends(history), history)])
    return found


def none(day: int) -> float:
    return 0


def drop(day: int) -> float:
    return (day >= 14) / 8  # From 80% to 70%.


def slide(day: int) -> float:
    return max(0, day - 13) / 160  # Half a point a night.


def measure(fixed: bool) -> tuple[bool, list[str]]:
    lines, quiet = ["The same cases each night" if fixed else "Fresh samples"], []
    for wobble, nights in ((0, QUIET), (0.05, QUIET)):
        runs = (
            simulate([0, n], fixed, LEARNING + RUN, LEARNING, none, none, wobble)
            for n in range(nights // RUN)
        )
        quiet.append(sum(bool(night) for run in runs for night in run) / nights)
        lines.append(
            f"  false alerts on {quiet[-1]:.2%} of {nights:,} quiet nights"
            + ", with a wobble of 2.4 points a night" * bool(wobble)
        )
    caught = []
    for name, app, judge, nights, trials in (
        ("the app drops from 80% to 70%", drop, none, 2, TRIALS),
        ("the judge drops so", none, drop, 2, TRIALS // 4),
        ("the app slides by half a point a night", slide, none, 28, TRIALS // 10),
    ):
        runs = (simulate([1, n], fixed, 14 + nights, 14, app, judge) for n in range(trials))
        causes = Counter(
            next((a.cause for night in run for a in night if a.subject == "False0"), None)
            for run in runs
        )
        caught.append(1 - causes.pop(None, 0) / trials)
        lines.append(
            f"  {name}: caught within {nights} nights in {caught[-1]:.1%} of {trials:,}; first blamed on {dict(causes)}"
        )
    return quiet[0] <= 0.01 and quiet[1] <= 0.015 and caught[0] >= (0.95 if fixed else 0.8), lines


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        results = list(pool.map(measure, (True, False)))
    print("\n".join(line for _, lines in results for line in lines))
    sys.exit(not all(met for met, _ in results))
