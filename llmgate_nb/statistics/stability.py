"""Which judges give one case different answers, and on which cases."""

from collections.abc import Iterable
from statistics import fmean
from typing import Literal

import krippendorff
import numpy as np
from msgspec import Struct

from ..common.errors import count
from ..common.table import Row, Rows
from .intervals import Estimate, Rate, bounded_mean, rate
from .result import ByJudge
from .scores import Judged, Scores, choice_of

_ALPHA_LEVELS = 41


class JudgeStability(Struct, frozen=True, kw_only=True):
    judge: str
    ruling: Literal["flips", "no flip seen", "not tested"]
    flipped: Rate  # Among the cases with at least two answers to one question.
    disagreement: Estimate  # The chance that two runs give a case different verdicts.
    alpha: float | None  # Krippendorff's, on the scores; None if they never vary.
    order_flipped: Rate | None  # For a judge that is asked in several orders.
    untested: int  # Cases with fewer than two answers.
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


def stability(judged: Iterable[Scores]) -> Stability:
    return Stability(map(judge_stability, judged))


def judge_stability(scores: Scores) -> JudgeStability:
    variants = scores.variants
    cases, chances, repeated = Rows(), [], []
    counted = {judged.case.id for judged, _ in scores.distinct}
    for judged in scores.cases:
        # Only answers to the very same prompt are repeats of each other.
        units = [unit for unit in map(judged.variant, variants) if len(unit.scores) >= 2]
        if units:
            chance = fmean(disagreement(sum(unit.passes), len(unit.scores)) for unit in units)
            cases.append(_row(scores, judged, flips=chance > 0))
            if judged.case.id in counted:
                repeated += [unit.scores for unit in units]
                chances.append(chance)
    flipped = rate(sum(chance > 0 for chance in chances), len(chances))
    order_flipped, order_flips = _order(scores, variants) if len(variants) > 1 else (None, Rows())
    return JudgeStability(
        judge=scores.judge.id,
        ruling="flips"
        if flipped.count or order_flips
        else "no flip seen"
        if cases
        else "not tested",
        flipped=flipped,
        disagreement=bounded_mean(chances, 0, 1),
        alpha=_alpha(repeated),
        order_flipped=order_flipped,
        untested=len(scores.cases) - len(cases),
        repeats=max(map(len, repeated), default=int(any(judged.scores for judged in scores.cases))),
        failed=scores.failed,
        cases=cases,
        order_flips=order_flips,
    )


def disagreement(passes: int, repeats: int) -> float:
    """The share of pairs of repeats that differ."""
    return 2 * passes * (repeats - passes) / (repeats * (repeats - 1))


def _row(scores: Scores, judged: Judged, *, flips: bool) -> Row:
    return {
        "judge": scores.judge.id,
        "id": judged.case.id,
        "flips": flips,
        "passes": judged.passes.count(True),
        "fails": judged.passes.count(False),
        "input": judged.case.input,
        "output": judged.case.output,
        "reason_to_pass": judged.reason(True),
        "reason_to_fail": judged.reason(False),
    }


def _order(scores: Scores, variants: list[str]) -> tuple[Rate, Rows]:
    flips, asked = Rows(), 0
    for judged in scores.cases:
        choices = {
            name: choice_of(answer)
            for name in variants
            if (answer := judged.variant(name).usual_answer())
        }
        if len(choices) > 1:
            asked += 1
            if len(set(choices.values())) > 1:
                flips.append({"judge": scores.judge.id, "id": judged.case.id} | choices)
    return rate(len(flips), asked if any(judged.scores for judged in scores.cases) else 0), flips


def _alpha(repeated: list[list[float]]) -> float | None:
    """At the interval level, with the repeats as raters. For pass or fail that equals the nominal."""
    values = np.array([score for unit in repeated for score in unit])
    if len(np.unique(values)) > _ALPHA_LEVELS:
        # The library's memory grows with the square of the number of distinct scores.
        values = np.round((values - values.min()) / np.ptp(values) * (_ALPHA_LEVELS - 1))
    domain, index = np.unique(values, return_inverse=True)
    if len(domain) < 2:
        return None
    counts = np.zeros((len(repeated), len(domain)), dtype=int)
    np.add.at(counts, (np.repeat(range(len(repeated)), [len(unit) for unit in repeated]), index), 1)
    return float(
        krippendorff.alpha(
            value_counts=counts, value_domain=domain, level_of_measurement="interval"
        )
    )
