"""Two recordings, paired by case."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from ..cases.case import Case
from ..checks.base import Check
from ..common.errors import LlmgateError, count, nearest
from ..common.jsontext import Row
from ..common.table import Rows
from .estimate import FEW_UNMEASURED, Estimate, bounded_mean
from .outcomes import outcomes, refuse_errors
from .result import EstimateTable
from .scores import ScoreTable


class Measure(NamedTuple):
    """How well each case did, from 0 to 1, by id: on each of the two sides."""

    name: str
    kind: Literal["judge", "check", "labels"]
    before: Mapping[str, float]
    after: Mapping[str, float]
    failed: int = 0


class Difference(Struct, frozen=True, kw_only=True):
    measure: str
    kind: str
    ruling: Literal["better", "worse", "no clear change", "incomplete"]
    before: float
    after: float
    difference: Estimate  # After less before; its `total` is the number of clusters.
    cases: int
    unmeasured: int  # Changed outputs that were measured on one side only.
    failed: int  # Judgements that failed, on both sides.
    changed: Rows


class Comparison(EstimateTable):
    """A row for each judge, each check and the labels. `.changed` lists the cases that changed side."""

    def __init__(
        self, before: Sequence[Case], after: Sequence[Case], measures: Iterable[Measure]
    ) -> None:
        later = {case.id: case for case in after}
        # The same id on another input is another case: row numbers shift when a row is added.
        pairs = [
            (case, later[case.id])
            for case in before
            if case.id in later and case.input == later[case.id].input
        ]
        if not pairs:
            raise LlmgateError(
                "no case has the same id and input on both sides, so there is nothing to pair"
            )
        self.unpaired = len(before) + len(after) - 2 * len(pairs)
        self._differences = []
        self._one_sided = []
        for measure in measures:
            on_both = measure.before.keys() & measure.after.keys()
            if measured := [pair for pair in pairs if pair[0].id in on_both]:
                unmeasured = sum(
                    case.output != partner.output
                    and (case.id in measure.before) != (case.id in measure.after)
                    for case, partner in pairs
                )
                self._differences.append(_difference(measure, measured, unmeasured))
            elif measure.kind != "labels":
                self._one_sided.append(measure.name)
        if not self._differences:
            raise LlmgateError(
                "nothing measures both sides; run one judge on both, or pass checks=[…]"
            )

    def __getitem__(self, measure: str) -> Difference:
        for difference in self._differences:
            if difference.measure == measure:
                return difference
        raise LlmgateError(
            f"no measure `{measure}`; {nearest(str(measure), (d.measure for d in self._differences))}"
        )

    def __iter__(self) -> Iterator[Difference]:
        return iter(self._differences)

    @property
    def changed(self) -> Rows:
        return Rows(row for difference in self._differences for row in difference.changed)

    def _entries(self) -> list[Row]:
        return [
            {
                name: getattr(d, name)
                for name in ("measure", "kind", "ruling", "before", "after", "difference", "cases")
            }
            | {
                side: sum(row["change"] == side for row in d.changed)
                for side in ("broke", "mended")
            }
            | {"failed_judgements": d.failed}
            for d in self._differences
        ]

    def _shown(self) -> list[Row]:
        return [
            row | {side: f"{row[side]:.1%}" for side in ("before", "after")}
            for row in super()._shown()
        ]

    def _notes(self) -> list[str]:
        notes = ["Before and after are pass rates: of this study, and of the other."]
        if self.unpaired:
            notes.append(f"Left out: {count(self.unpaired, 'case')} with no partner.")
        notes += [
            f"{d.measure}: {count(d.unmeasured, 'changed output')} measured on one side only; judge or label the other."
            for d in self._differences
            if d.unmeasured
        ]
        return notes + [
            f"Left out: {name}, which has not run on both sides." for name in self._one_sided
        ]


def by_judge(before: ScoreTable, after: ScoreTable) -> Measure:
    """The share of a case's repeats that pass. A crashed app passes none."""
    failed = before.total_failed + after.total_failed
    return Measure(before.judge.id, "judge", pass_shares(before), pass_shares(after), failed)


def pass_shares(table: ScoreTable) -> dict[str, float]:
    if not table.counts.any():
        return {}
    shares = np.nan_to_num(table.opinions.share).tolist()
    return {
        case.id: share
        for case, share, answers in zip(table.cases, shares, table.counts, strict=True)
        if answers or case.output is None
    }


def by_labels(before: Sequence[Case], after: Sequence[Case]) -> Measure:
    first, second = (
        {c.id: float(c.label == "pass") for c in cases if c.label} for cases in (before, after)
    )
    outputs = {case.id: case.output for case in before}
    # A label carries over to an unchanged output, and such pairs alone would only say "no change".
    relabelled = any(c.id in first and c.label and c.output != outputs[c.id] for c in after)
    return Measure("labels", "labels", first, second if relabelled else {})


def by_checks(
    checks: Sequence[Check], before: Sequence[Case], after: Sequence[Case]
) -> list[Measure]:
    sides = [outcomes(checks, cases) for cases in (before, after)]
    measures = []
    for check in checks:
        for side in sides:
            refuse_errors(check.id, side[check.id])
        first, second = (
            {case.id: float(not miss) for case, miss in side[check.id]} for side in sides
        )
        measures.append(Measure(check.id, "check", first, second))
    return measures


def _difference(measure: Measure, pairs: list[tuple[Case, Case]], unmeasured: int) -> Difference:
    clusters = defaultdict(list)
    for case, partner in pairs:
        clusters[case.group or partner.group or (case.id,)].append(case.id)
    before, after = (
        [fmean(side[name] for name in names) for names in clusters.values()]
        for side in (measure.before, measure.after)
    )
    difference = bounded_mean([new - old for old, new in zip(before, after, strict=True)], -1, 1)
    return Difference(
        measure=measure.name,
        kind=measure.kind,
        ruling="incomplete" if unmeasured > FEW_UNMEASURED * len(pairs) else _ruling(difference),
        before=fmean(before),
        after=fmean(after),
        difference=difference,
        cases=len(pairs),
        unmeasured=unmeasured,
        failed=measure.failed,
        changed=Rows(
            {
                "measure": measure.name,
                "id": case.id,
                "change": "broke" if measure.before[case.id] >= 0.5 else "mended",
                "input": case.input,
                "output_before": case.output,
                "output_after": partner.output,
            }
            for case, partner in pairs
            if (measure.before[case.id] >= 0.5) != (measure.after[case.id] >= 0.5)
        ),
    )


def _ruling(difference: Estimate) -> Literal["better", "worse", "no clear change"]:
    if difference.low > 0:
        return "better"
    return "worse" if difference.high < 0 else "no clear change"
