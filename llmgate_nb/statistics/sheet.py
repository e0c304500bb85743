"""One judge's scores as an array, so that a new threshold costs no reading."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cases.case import Case
from ..judges.base import NamedJudge, content_key, judge_key
from ..study.storage.judgements import Store

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]


class Ruling(NamedTuple):
    """For each case, at one threshold. One with no score neither passes nor fails."""

    passes: Mask
    fails: Mask
    flips: Mask
    share: Floats  # Of its judgements that pass.


class Variation(NamedTuple):
    """Within groups of outputs for one input: how much of the scores' variance is whose."""

    groups: int
    app: float
    judge: float


class Sheet:
    def __init__(self, store: Store, judge: NamedJudge, cases: Sequence[Case]) -> None:
        self.judge = judge
        contents, variants, repeats, scores = (
            list(zip(*store.scores(judge_key(judge)), strict=True)) or [()] * 4
        )
        axes = [
            {key: n for n, key in enumerate(dict.fromkeys(keys))}
            for keys in (contents, variants, sorted(set(repeats)))
        ]
        where = tuple(
            [axis[key] for key in keys]
            for axis, keys in zip(axes, (contents, variants, repeats), strict=True)
        )
        # The last row, for cases with no judgement, stays empty.
        table = np.full([len(axes[0]) + 1, len(axes[1]) or 1, len(axes[2]) or 1], np.nan)
        asked = np.zeros(table.shape, dtype=bool)
        if scores:
            table[where], asked[where] = np.array(scores, dtype=float), True
        rows = [axes[0].get(content_key(judge, case), -1) for case in cases]
        self.scores = table[rows]  # By case, variant and repeat.
        self.counts = (~np.isnan(self.scores)).sum(axis=(1, 2))
        self.failed = asked[rows].sum(axis=(1, 2)) - self.counts
        self.means = _ratio(np.nansum(self.scores, axis=(1, 2)), self.counts)
        self.lows = np.fmin.reduce(self.scores, axis=(1, 2))
        self.highs = np.fmax.reduce(self.scores, axis=(1, 2))
        self.ruling = self.at(judge.threshold)
        answers = (~np.isnan(self.scores)).sum(axis=2)
        self.repeated = np.any(answers > 1, axis=1)
        # As a pair's order is a variant, these are the cases on which the order decides.
        passing = 2 * (self.scores >= judge.threshold).sum(axis=2) > answers
        self.by_order = passing.any(axis=1) & (~passing & (answers > 0)).any(axis=1)

    def at(self, threshold: float) -> Ruling:
        """As `Judged.verdict`: the majority, with the mean to break a tie."""
        above, below = self.scores >= threshold, self.scores < threshold
        share = _ratio(above.sum(axis=(1, 2)), self.counts)
        passes = np.where(share == 0.5, self.means >= threshold, share > 0.5)
        flips = np.any(above.any(axis=2) & below.any(axis=2), axis=1)
        return Ruling(passes, (self.counts > 0) & ~passes, flips, share)

    def scale(self) -> tuple[float, float]:
        """The lowest and highest threshold worth trying."""
        seen = np.append(self.scores, self.judge.threshold)
        low, high = float(np.floor(np.nanmin(seen))), float(np.ceil(np.nanmax(seen)))
        return (0, 1) if low >= 0 and high <= 1 else (low, high if high > low else low + 1)

    def columns(self, most: int) -> list[NDArray[np.intp]]:
        """The judged cases from the lowest mean to the highest, in at most so many runs."""
        order = np.argsort(self.means, kind="stable")[: (self.counts > 0).sum()]
        return np.array_split(order, min(most, len(order))) if len(order) else []

    def variation(self, groups: Sequence[Sequence[int]]) -> Variation | None:
        """A case's mean still holds a part of the judge's noise, which is taken off the app's."""
        repeated = self.counts > 1
        judged = [kept for group in groups if len(kept := [n for n in group if repeated[n]]) > 1]
        if not judged:
            return None
        rows = [n for group in judged for n in group]
        noise = np.nanvar(self.scores[rows], axis=(1, 2), ddof=1)
        between = sum(np.var(self.means[group]) * len(group) for group in judged) / (
            len(rows) - len(judged)
        )
        app = max(0.0, float(between - np.mean(noise / self.counts[rows])))
        total = app + float(noise.mean())
        return Variation(len(judged), app / (total or 1), float(noise.mean()) / (total or 1))


def groups_of(cases: Sequence[Case]) -> list[list[int]]:
    members = defaultdict(list)
    for index, case in enumerate(cases):
        members[case.group].append(index)
    return [rows for name, rows in members.items() if name is not None and len(rows) > 1]


def split(groups: Sequence[Sequence[int]], ruling: Ruling) -> Mask:
    """The cases of each group in which one output passes and another fails."""
    found = np.zeros_like(ruling.passes)
    passes, fails = ruling.passes.tolist(), ruling.fails.tolist()
    found[
        [n for g in groups if any(passes[n] for n in g) and any(fails[n] for n in g) for n in g]
    ] = True
    return found


def _ratio(top: NDArray[np.generic], bottom: NDArray[np.intp]) -> Floats:
    ratio: Floats = np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom > 0)
    return ratio
