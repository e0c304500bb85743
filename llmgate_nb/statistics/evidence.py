"""What checks catch of the bad cases, and what they fail of the good ones."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..cases.case import Case
from ..cases.conversation import transcript
from ..checks.base import Check
from ..common.errors import LlmgateError, count, some
from ..common.jsontext import Row
from ..common.secrets import mask
from ..common.table import Rows
from ..gate.results import Results, run_checks
from .intervals import Rate, clustered, independent, needed
from .result import EstimateTable
from .target import Marked, Target

FEWEST_BAD = 20


class TooFew(Rate, frozen=True, kw_only=True):
    def __str__(self) -> str:
        return f"{self.count:,} of {self.total:,}, too few for a rate" if self.total else "no cases"


class Trial(NamedTuple):
    """One marked case, put to some checks."""

    marked: Marked
    failed: Mapping[str, bool]  # By the id of each check that was tried on it.

    @property
    def flagged(self) -> bool:
        return any(self.failed.values())


def trials(results: Results, marked: Sequence[Marked]) -> list[Trial]:
    """The results are of the marked cases. A check in error fails a case, as it would the gate."""
    return [
        Trial(m, {name: n in column.misses for name, column in results.columns.items()})
        for n, m in enumerate(marked)
    ]


def rates(made: Sequence[Trial], check: str | None = None) -> tuple[Rate, Rate]:
    """Bad cases caught and good ones failed: by one check where it was tried, or by all."""

    def failed_among(bad: bool) -> Rate:
        side = [t for t in made if t.marked.bad == bad and (not check or check in t.failed)]
        hits = [trial.failed[check] if check else trial.flagged for trial in side]
        return clustered(hits, [trial.marked.input for trial in side])

    caught, failed = failed_among(bad=True), failed_among(bad=False)
    if caught.total < FEWEST_BAD:
        caught = TooFew(value=None, low=0, high=1, count=caught.count, total=caught.total)
    return caught, failed


class Evidence(EstimateTable):
    """A row for each check, and one for all together.

    `caught` and `falsely_failed` are the rates of all together, and `held_out` says whether they
    come from cases that had no part in choosing the checks. `missed` lists the bad cases that
    nothing catches. `labels_needed` is how many more good cases would certify the budget.
    """

    def __init__(
        self, checks: Sequence[Check], made: Sequence[Trial], target: Target, budget: float
    ) -> None:
        self._checks = list(checks)
        self._trials = made
        self._target = target
        self._budget = budget
        self.held_out = False
        self.caught, self.falsely_failed = rates(made)
        have = independent([t.marked.input for t in made if not t.marked.bad])
        want = needed(self.falsely_failed.value or 0, budget)
        self.labels_needed = None if want is None else max(0, want - have)

    @property
    def cases(self) -> Rows:
        """A row for each marked case: whether it is `bad`, and the checks that it `failed`."""
        return Rows(
            {"id": m.case.id, "bad": m.bad, "failed": [name for name in failed if failed[name]]}
            for m, failed in self._trials
        )

    @property
    def missed(self) -> Rows:
        return Rows(
            {"id": case.id, "output": mask(transcript(case.output))} for case in self._missed()
        )

    def _missed(self) -> list[Case]:
        return [t.marked.case for t in self._trials if t.marked.bad and not t.flagged]

    def _entries(self) -> list[Row]:
        rows = [self._entry(check) for check in self._checks]
        together = {"caught": self.caught, "falsely_failed": self.falsely_failed}
        return [*rows, {"check": "all together", **together}] if rows else []

    def _entry(self, check: Check) -> Row:
        caught, failed = rates(self._trials, check.id)
        alone = sum(
            t.marked.bad and t.failed.get(check.id, False) and sum(t.failed.values()) == 1
            for t in self._trials
        )
        return {
            "check": check.id,
            "caught": caught,
            "falsely_failed": failed,
            "caught_alone": alone,
        }

    def _notes(self) -> list[str]:
        caveat = "Not held-out: if you tuned these checks on these cases, expect less on new ones."
        return [caveat, *self._findings()]

    def _findings(self) -> list[str]:
        notes = [self._certainty()]
        if isinstance(self.caught, TooFew):
            notes.append(self._too_few())
        if missed := [case.id for case in self._missed()]:
            notes.append(
                f"Nothing catches {count(len(missed), 'bad case')}, which stay a judge's job: "
                f"{some(missed)}. See `.missed`."
            )
        return notes + self._target.remarks

    def _too_few(self) -> str:
        return (
            f"With {count(self.caught.total, 'bad case')} there are too few to estimate a catch "
            f"rate; that takes {FEWEST_BAD}."
        )

    def _certainty(self) -> str:
        budget = f"the budget of {self._budget * 100:g}% of good outputs failed"
        if self.labels_needed is None:
            return f"At this rate no number of labels would certify {budget}."
        if not self.labels_needed:
            return f"With 95% confidence the checks keep to {budget}."
        more = count(self.labels_needed, "more good case")
        return f"To certify {budget}, label {more}, each with an input of its own."


def require_budget(budget: object) -> None:
    if isinstance(budget, bool) or not isinstance(budget, int | float) or not 0 <= budget < 1:
        raise LlmgateError(
            f"`max_false_fail_rate` must be at least 0 and below 1, such as 0.05, not {budget!r}"
        )


def evaluate(checks: Sequence[Check], target: Target, budget: float) -> Evidence:
    require_budget(budget)
    if not checks:
        raise LlmgateError("there are no checks to evaluate")
    if not target.marked:
        raise LlmgateError(
            f"no case is marked good or bad by {target.name}; label some, or pass a judge that has run as `target`"
        )
    results = run_checks(checks, [m.case for m in target.marked]).without_errors()
    return Evidence(checks, trials(results, target.marked), target, budget)


def budget_of(evidence: Evidence) -> float:
    return evidence._budget
