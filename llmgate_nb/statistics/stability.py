"""Which judges give one case different answers, and on which cases."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from ..common.errors import count
from ..common.jsontext import Row
from ..common.table import Rows
from .intervals import Estimate, Rate, bounded_mean
from .result import ByJudge
from .scores import Floats, Opinions, ScoreTable

_Ruling = Literal["flips", "no flip seen", "not tested"]


class Variation(NamedTuple):
    """Within groups of outputs for one input: how much of the scores' variance is whose."""

    groups: list[list[int]]  # The rows that it rests on: those with repeats, two or more a group.
    app: float
    judge: float


class JudgeStability(Struct, frozen=True, kw_only=True):
    judge: str
    ruling: _Ruling
    flipped: Rate  # Among the cases with at least two answers to one question.
    disagreement: Estimate  # The chance that two runs give a case different verdicts.
    alpha: float | None  # Krippendorff's, on the scores; None if they never vary.
    order_flipped: Rate | None  # For a judge that is asked in several orders.
    untested: int  # Cases with fewer than two answers.
    identical: int  # Cases that the rates leave out, as the judge sees them as copies of another.
    repeats: int
    failed: int  # Judgements that failed.
    cases: Rows  # For each tested case: its passes and fails, and a reason for each.
    order_flips: Rows

    @property
    def flips(self) -> Rows:
        return Rows(
            {k: v for k, v in row.items() if k != "flips"} for row in self.cases if row["flips"]
        )

    def __str__(self) -> str:
        runs, cases = count(self.repeats, "run"), count(self.flipped.total, "case")
        if self.flipped.count:
            text = f"Flipped on {self.flipped.count:,} of {cases} in {runs}."
        elif self.flipped.total:
            text = f"No flip seen in {runs} on {cases}; up to {self.flipped.high:.1%} of such cases may still flip."
        else:
            text = "Not tested for repeats: no case has two judgements."
        if self.identical:
            text += " Identical cases count once."
        if order := self.order_flipped:
            text += (
                f" The order changed its choice on {order.count:,} of {count(order.total, 'case')}."
            )
        return text


class Stability(ByJudge[JudgeStability]):
    """A row for each judge. `result["helpful"]` is one judge's; `.flips` lists the flipping cases."""

    @property
    def flips(self) -> Rows:
        return Rows(row for result in self for row in result.flips)

    def _entry(self, result: JudgeStability) -> Row:
        return {
            "judge": result.judge,
            "ruling": result.ruling,
            "repeats": result.repeats,
            "flip_rate": result.flipped,
            "two_runs_disagree": result.disagreement,
            "alpha": result.alpha,
            **({"order_flip_rate": result.order_flipped} if result.order_flipped else {}),
            "untested_cases": result.untested,
            "failed_judgements": result.failed,
        }


def stability(tables: Iterable[ScoreTable]) -> Stability:
    results = list(map(judge_stability, tables))
    remarks = [
        f"Identical cases count once: the rates of {r.judge} leave out {count(r.identical, 'case')}."
        for r in results
        if r.identical
    ]
    return Stability(results, remarks)


def flip_rate(table: ScoreTable, opinions: Opinions) -> Rate:
    """Identical cases share their judgements, so they are one piece of evidence and count once."""
    return table.rate(opinions.flips, table.repeated & table.distinct)


def judge_stability(table: ScoreTable) -> JudgeStability:
    counted = table.repeated & table.distinct
    # Only answers to the very same prompt are repeats of each other, so a pair's orders stay apart.
    scores, answers = table.scores[counted], table.answers[counted]
    passes = (scores >= table.judge.threshold).sum(axis=2)
    chances = [
        fmean(disagreement(*pair) for pair in zip(*case, strict=True) if pair[1] > 1)
        for case in zip(passes.tolist(), answers.tolist(), strict=True)
    ]
    flipped = flip_rate(table, table.opinions)
    ruling: _Ruling = "no flip seen" if flipped.total else "not tested"
    if flipped.count or table.order_flips.any():
        ruling = "flips"
    return JudgeStability(
        judge=table.judge.id,
        ruling=ruling,
        flipped=flipped,
        disagreement=bounded_mean(chances, 0, 1, table.inputs[counted].tolist()),
        alpha=alpha(scores[answers > 1]),
        order_flipped=_order_flip_rate(table),
        untested=int((~table.repeated).sum()),
        identical=int((table.repeated & ~table.distinct).sum()),
        repeats=int(table.answers.max()),
        failed=table.total_failed,
        cases=Rows(_row(table, n) for n in np.flatnonzero(table.repeated).tolist()),
        order_flips=Rows(
            {"judge": table.judge.id, "id": table.cases[n].id} | table.choices_by_order[n]
            for n in np.flatnonzero(table.order_flips).tolist()
        ),
    )


def disagreement(passes: int, repeats: int) -> float:
    """The share of pairs of repeats that differ."""
    return 2 * passes * (repeats - passes) / (repeats * (repeats - 1))


def _row(table: ScoreTable, index: int) -> Row:
    judged = table.row(index)
    return {
        "judge": table.judge.id,
        "id": judged.case.id,
        "flips": judged.flips,
        "passes": judged.passes.count(True),
        "fails": judged.passes.count(False),
        "input": judged.case.input,
        "output": judged.case.output,
        "reason_to_pass": judged.reason(True),
        "reason_to_fail": judged.reason(False),
    }


def _order_flip_rate(table: ScoreTable) -> Rate | None:
    if len(table.orders) < 2:
        return None
    asked = np.array([len(choices) > 1 for choices in table.choices_by_order])
    return table.rate(table.order_flips, asked & table.counts.any())


def alpha(units: Floats) -> float | None:
    """Krippendorff's alpha at the interval level, which for pass or fail equals the nominal.

    A row holds two or more answers to one question, and NaN for the rest. Alpha is 1 less the
    variance within rows, weighted by their sizes, over the variance of all the answers.
    """
    present = ~np.isnan(units)
    if len(np.unique(units[present])) < 2:
        return None
    within = np.average(np.nanvar(units, axis=1, ddof=1), weights=present.sum(axis=1))
    return float(1 - within / np.var(units[present], ddof=1))


def variation(table: ScoreTable) -> Variation | None:
    """A case's mean still holds a part of the judge's noise, which is taken off the app's."""
    by_input = defaultdict(list)
    for row in np.flatnonzero(table.counts > 1).tolist():
        by_input[table.inputs[row]].append(row)
    judged = [rows for rows in by_input.values() if len(rows) > 1]
    if not judged:
        return None
    rows = [n for group in judged for n in group]
    noise = np.nanvar(table.scores[rows], axis=(1, 2), ddof=1)
    squares = sum(np.var(table.means[group]) * len(group) for group in judged)
    between = squares / (len(rows) - len(judged))
    app = max(0.0, float(between - np.mean(noise / table.counts[rows])))
    total = app + float(noise.mean()) or 1
    return Variation(judged, app / total, float(noise.mean()) / total)
