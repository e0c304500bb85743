"""The app's failure rate: a judge's count, corrected by a few labels for that judge's errors."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct
from scipy.stats import fisher_exact

from ..common.errors import count
from ..common.jsontext import Row
from .estimate import TAIL, Estimate, quantile
from .intervals import Rate, rate, share
from .result import ByJudge
from .scores import ScoreTable, flattered

Method = Literal["corrected", "labels alone", "declined"]


class Stratum(NamedTuple):
    """The cases that got one verdict from the judge."""

    cases: int
    labelled: int
    bad: int


class JudgeFailureRate(Struct, frozen=True, kw_only=True):
    judge: str
    method: Method
    estimate: Estimate | None
    judge_alone: Rate
    labels_alone: Rate
    unjudged: int
    failed: int
    notes: list[str]


class FailureRate(ByJudge[JudgeFailureRate]):
    """A row for each judge: its own count, the labels' count, and the best estimate from both."""

    def _entry(self, result: JudgeFailureRate) -> Row:
        names = ("judge", "estimate", "method", "judge_alone", "labels_alone")
        counts = {"unjudged_cases": result.unjudged, "failed_judgements": result.failed}
        return {name: getattr(result, name) for name in names} | counts

    def _notes(self) -> list[str]:
        return [*dict.fromkeys(note for result in self for note in result.notes), *super()._notes()]


def failure_rate(
    judged: Iterable[ScoreTable], drawn: Mapping[str, str], assume_random: bool, remarks: list[str]
) -> FailureRate:
    """`drawn` says, by case id, how the cases labelled in the study were picked."""
    return FailureRate((_failure_rate(scores, drawn, assume_random) for scores in judged), remarks)


def _failure_rate(
    scores: ScoreTable, drawn: Mapping[str, str], assume_random: bool
) -> JudgeFailureRate:
    labelled = [judged for judged in scores.rows if judged.case.label]
    whole = assume_random or len(labelled) == len(scores.rows)
    usable = [j for j in labelled if whole or drawn.get(j.case.id, "random") == "random"]
    # A crashed app has failed, and needs no judge to say so.
    verdicts = {
        j.case.id: j.verdict if j.case.output is not None or j.scores else False
        for j in scores.rows
    }
    sizes = Counter(verdicts.values())
    marks = Counter((verdicts[j.case.id], j.case.label) for j in usable)
    strata = [
        Stratum(sizes[v], marks[v, "pass"] + marks[v, "fail"], marks[v, "fail"])
        for v in (False, True, None)
    ]
    method, value = estimate(*strata)
    notes = []
    if left_out := len(labelled) - len(usable):
        notes.append(
            f"Left out, as not drawn at random: {count(left_out, 'label')}. "
            "If they were, pass assume_random=True."
        )
    if not whole and (assumed := sum(j.case.id not in drawn for j in usable)):
        notes.append(
            f"This holds only if the {count(assumed, 'case')} with a `label` cell were drawn at random."
        )
    if not whole and (stale := sum(how == "stale" for how in drawn.values())):
        # The labels that survive a new recording are those of the outputs that did not change.
        method, value = "declined", None
        notes.append(
            f"No estimate: the output has changed under {count(stale, 'random label')}; label those again."
        )
    elif method == "declined":
        notes.append("No estimate: it takes labels on cases drawn at random.")
    elif len(usable) == len(scores.rows):
        notes.append("Every case is labelled, so a judge has nothing to add.")
    elif method == "labels alone":
        notes.append(
            f"{scores.judge.id} is too weak to help: on these labels it does not clearly beat chance."
        )
    elif method == "corrected":
        used = {judged.case.id for judged in usable}
        notes += flattered(scores, np.array([case.id in used for case in scores.cases]))
    return JudgeFailureRate(
        judge=scores.judge.id,
        method=method,
        estimate=value,
        judge_alone=rate(sizes[False], sizes[False] + sizes[True]),
        labels_alone=share([j.case.label == "fail" for j in usable]),
        unjudged=sizes[None],
        failed=scores.total_failed,
        notes=notes,
    )


def estimate(failed: Stratum, passed: Stratum, unjudged: Stratum) -> tuple[Method, Estimate | None]:
    strata = [stratum for stratum in (failed, passed, unjudged) if stratum.cases]
    cases, labelled, bad = map(sum, zip(*strata, strict=True))
    if not labelled:
        return "declined", None
    table = np.array(
        [[stratum.bad, stratum.labelled - stratum.bad] for stratum in (failed, passed)]
    )
    if labelled == cases or fisher_exact(table, alternative="greater").pvalue > 0.05:
        return "labels alone", rate(bad, labelled)
    value = (
        sum(s.cases * (s.bad / s.labelled if s.labelled else bad / labelled) for s in strata)
        / cases
    )
    low, high = _end(strata, 0, TAIL), _end(strata, 1, 1 - TAIL)
    return "corrected", Estimate(
        value=value, low=min(low, value), high=max(high, value), total=cases
    )


def _end(strata: Sequence[Stratum], bad: int, level: float) -> float:
    """Each stratum gets one more label against this end, as in an exact interval for its own rate."""
    cases, labelled, seen = np.array(strata, dtype=float).T
    weights = cases / cases.sum()
    rates = (seen + bad) / (labelled + 1)
    mean = weights @ rates
    within = weights**2 @ (rates * (1 - rates) / (labelled + 2))
    between = weights @ (rates - mean) ** 2 / (cases.sum() + 1)
    return quantile(mean, within + between, level)
