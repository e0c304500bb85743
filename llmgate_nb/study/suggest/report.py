"""Suggested checks, with the evidence for them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...checks.base import Check
from ...common.errors import some
from ...common.jsontext import Row
from ...statistics.evidence import Evidence, TooFew, Trial, rates
from ...statistics.intervals import Rate
from ...statistics.target import Target
from .held_out import FOLDS

_ACROSS = "on an unseen variant"


class Rates(NamedTuple):
    caught: Rate
    falsely_failed: Rate


class Suggestions(Evidence, list[Check]):
    """A list of checks, ready for `export`, that shows as their Evidence.

    `others` are checks that the marks did not call for, but that may guard against later faults.
    `p_value` is the chance of a held-out result this good if outputs said nothing of the marks.
    Where the study has several models or variants, `across_variants` has `.caught` and
    `.falsely_failed` for checks that were chosen without the case's variant too.
    """

    def __init__(
        self,
        checks: Sequence[Check],
        made: Sequence[Trial],
        target: Target,
        budget: float,
        *,
        others: Sequence[Check] = (),
        purposes: Mapping[str, str] | None = None,
        refusal: str | None = None,
        p_value: float | None = None,
        across_variants: Sequence[Trial] = (),
        warnings: Sequence[str] = (),
    ) -> None:
        super().__init__(
            checks, made if checks else [Trial(m, {}) for m, _ in made], target, budget
        )
        self.extend(checks)
        self.held_out = bool(made)
        self.others = list(others)
        self.p_value = p_value
        self.across_variants = Rates(*rates(across_variants)) if across_variants else None
        self._warnings = warnings
        self._refusal = refusal
        self._purposes = purposes or {}  # Each check's `why`, without its figures.

    def _entries(self) -> list[Row]:
        if not self.held_out:
            return [{"check": check.id, "why": check.why} for check in self._checks]
        if self.across_variants is None:
            return super()._entries()
        return [*super()._entries(), {"check": _ACROSS, **self.across_variants._asdict()}]

    def _entry(self, check: Check) -> Row:
        return super()._entry(check) | {"why": check.why}

    def _shown(self) -> list[Row]:
        """The figures have their own columns."""
        rows = super()._shown()
        for row in rows:
            if row["check"] in self._purposes:
                row["why"] = self._purposes[row["check"]]
        return rows

    def _notes(self) -> list[str]:
        if not self.others:
            return self._account()
        others = some(check.id for check in self.others)
        return [*self._account(), f"Also on offer in `.others`, not validated: {others}."]

    def _account(self) -> list[str]:
        if self._refusal:
            notes = [f"Nothing is suggested: {self._refusal}."]
            if self.held_out and isinstance(self.caught, TooFew):
                notes.append(self._too_few())
            return notes + self._target.remarks
        if not self.held_out:
            offer = "this is only the structure that nearly all outputs share"
            return [
                f"Not validated: no case is bad by {self._target.name}, so {offer}."
                if self._checks
                else f"Nothing is suggested: no case is bad by {self._target.name}, and outputs share no structure.",
                "Label some cases, good and bad, or pass a judge as `target`.",
            ]
        method = (
            f"Held-out: each case was put to checks that were mined and chosen without it, in {FOLDS} folds. "
            "A check's own row covers the folds that chose it."
        )
        return [method, *self._findings(), *self._across_notes(), *self._warnings]

    def _across_notes(self) -> list[str]:
        if self.across_variants is None:
            return []
        caught, failed = self.across_variants
        excess = ", which is over the budget" if (failed.value or 0) > self._budget else ""
        return [
            f"Held out by model or variant too, they caught {caught.count:,} of {caught.total:,} "
            f"and failed {failed.count:,} of {failed.total:,}{excess}."
        ]


class SuggestionDetails(NamedTuple):
    trials: Sequence[Trial]
    purposes: Mapping[str, str]
    brief_notes: list[str]


def details_of(found: Suggestions) -> SuggestionDetails:
    notes = [found._certainty()] if found and found.held_out else found._account()[:2]
    notes += found._across_notes()
    return SuggestionDetails(found._trials, found._purposes, notes)
