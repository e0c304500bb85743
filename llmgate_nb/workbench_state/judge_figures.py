"""What the Judges tab shows of one judge at one threshold."""

from typing import NamedTuple

import numpy as np

from ..statistics.agreement import Confusion, confusion
from ..statistics.intervals import Rate
from ..statistics.scores import Mask, Opinions, ScoreTable
from ..statistics.stability import Variation, flip_rate, variation
from .state import WorkbenchState

_MOST_COLUMNS = 240


class ScoreColumn(NamedTuple):
    """One mark of the chart of scores: a case, or in a large study a run of similar cases."""

    title: str
    cases: Mask
    kind: str  # pass, fail or flips
    low: float
    mean: float
    high: float


class JudgeFigures(NamedTuple):
    opinions: Opinions
    flip_rate: Rate
    confusion: Confusion
    learnt: Mask  # The cases in `confusion` that `improve` made the judge from.
    unseen: Confusion  # Without those.
    scale: tuple[float, float]  # The lowest and highest threshold worth trying.
    columns: list[ScoreColumn]
    variation: Variation | None
    grouped: Mask  # The cases that `variation` rests on.
    split: Mask  # Those in a group where one output passes and another fails.


def judge_figures(state: WorkbenchState, table: ScoreTable, threshold: float) -> JudgeFigures:
    opinions, varies = table.at(threshold), variation(table)
    groups = varies.groups if varies else []
    passes, fails = opinions.passes.tolist(), opinions.fails.tolist()
    split = [g for g in groups if any(passes[n] for n in g) and any(fails[n] for n in g)]
    sides = confusion(table, opinions, state.labelled("pass"), state.labelled("fail"))
    return JudgeFigures(
        opinions=opinions,
        flip_rate=flip_rate(table, opinions),
        confusion=sides,
        learnt=table.learnt & sides.counted,
        unseen=sides.without(table.learnt),
        scale=_scale(table),
        columns=_columns(table, opinions),
        variation=varies,
        grouped=state.mask(state.cases[n].id for group in groups for n in group),
        split=state.mask(state.cases[n].id for group in split for n in group),
    )


def _scale(table: ScoreTable) -> tuple[float, float]:
    seen = np.append(table.scores, table.judge.threshold)
    low, high = float(np.floor(np.nanmin(seen))), float(np.ceil(np.nanmax(seen)))
    if low >= 0 and high <= 1:
        return 0, 1
    return low, max(high, low + 1)


def _columns(table: ScoreTable, opinions: Opinions) -> list[ScoreColumn]:
    """The judged cases, from the lowest mean to the highest."""
    order = np.argsort(table.means, kind="stable")[: (table.counts > 0).sum()]
    runs = np.array_split(order, min(_MOST_COLUMNS, len(order))) if len(order) else []
    columns = []
    for number, rows in enumerate(runs, 1):
        low, high = float(table.lows[rows].min()), float(table.highs[rows].max())
        flips = int(opinions.flips[rows].sum())
        which = f"{len(rows)} cases in column {number}, of which {flips} flip"
        if len(rows) == 1:
            which = table.cases[rows[0]].id
        usually = "pass" if opinions.passes[rows].mean() >= 0.5 else "fail"
        cases = np.zeros_like(opinions.flips)
        cases[rows] = True
        title = f"{which}: {table.judge.id} scores {low:.3g} to {high:.3g}"
        mean = float(table.means[rows].mean())
        columns.append(ScoreColumn(title, cases, "flips" if flips else usually, low, mean, high))
    return columns
