"""The Checks view: tick checks, and see what they catch of the bad cases and fail of the good."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace

from ...common.errors import LlmgateError
from ...common.table import Rows
from ...study.desk import choices
from ...study.desk.desk import Desk, Results
from ...study.desk.sheet import Mask
from ...study.evidence import FEWEST_BAD, require_budget
from .form import Form
from .jobs import Job, Jobs
from .view import Event, Links, View


class Checks(View):
    name = "checks"

    def __init__(self, desk: Desk, jobs: Jobs, links: Links) -> None:
        super().__init__(desk, jobs, links)
        self.form: Form | None = None
        self._wanted = False

    def context(self) -> dict[str, Any]:
        desk = self.desk
        good, bad = desk.marks()
        marks = desk.marks_hash()
        searching = self._search(marks, unasked=bool(good.any() and bad.any()))
        checked, search = self.checked(), desk.choices.search
        ticked = [pick for pick in desk.choices.picks if pick.ticked]
        current = bool(search and search.marks == marks)
        flagged, alone = self._together(checked.results)
        return {
            "good": good,
            "bad": bad,
            "fewest": FEWEST_BAD,
            "searching": searching,
            "current": current,
            "as_suggested": bool(search and current)
            and [p.id for p in ticked] == [p.id for p in ticked if p.origin == "suggested"]
            and len(ticked) == len(search.ids if search else ()),
            "checked": checked,
            "flagged": flagged,
            "alone": alone,
            "missed": np.flatnonzero(bad & ~flagged).tolist(),
            "draft": self.form and self.form.context(self.jobs),
        }

    def _together(self, results: Mapping[str, Results]) -> tuple[Mask, dict[str, Mask]]:
        """What the ticked checks fail, and for each check what no other ticked one does."""
        ticked = {
            p.id: results[p.id].fails
            for p in self.desk.choices.picks
            if p.ticked and p.id in results
        }
        alone = {
            name: found.fails & ~self.desk.union(f for other, f in ticked.items() if other != name)
            for name, found in results.items()
        }
        return self.desk.union(ticked.values()), alone

    def _search(self, marks: str, *, unasked: bool) -> Job[Any] | None:
        """The first search starts by itself. Later ones would undo ticks, so they wait to be asked for."""
        desk = self.desk
        if not (self._wanted or (unasked and desk.choices.search is None)):
            self.jobs.drop("suggest")
            return None
        target, budget = desk.target, desk.choices.budget
        job = self.jobs.need(
            "suggest",
            marks,
            "Looking for checks, and trying them on held-out cases",
            lambda: desk.study.suggest(target=target, max_false_fail_rate=budget),
        )
        if job.result is None:
            return job
        desk.choose(choices.with_suggested(desk.choices, job.result, marks))
        self._wanted = False
        return None

    def static(self) -> tuple[Rows, str]:
        desk, results = self.desk, self.checked().results
        good, bad = desk.marks()
        rows = Rows(
            {"ticked": "✓" * pick.ticked, "check": pick.id}
            | {
                name: f"{(results[pick.id].fails & side).sum():,} of {side.sum():,}"
                for name, side in (("caught", bad), ("falsely failed", good))
                if pick.id in results
            }
            | {"why": pick.keys.get("why")}
            for pick in desk.choices.picks
        )
        by = f"the judge {desk.target}" if desk.target else "the labels"
        return (
            rows,
            f"Bad by {by}; not held-out." if rows else "No checks yet; see study.suggest().",
        )

    def _pick(self, name: str) -> choices.Pick:
        return next(pick for pick in self.desk.choices.picks if pick.id == name)

    def on_tick(self, event: Event) -> None:
        self.desk.put(replace(self._pick(event.arg), ticked=event.value), event.arg)

    def on_target(self, event: Event) -> None:
        self.desk.choose(target=event.value or None)

    def on_budget(self, event: Event) -> None:
        try:
            require_budget(budget := float(event.value) / 100)
        except (ValueError, LlmgateError):
            raise LlmgateError("The budget is a percentage below 100, such as 5.") from None
        self.desk.choose(budget=budget)

    def on_suggest(self, event: Event) -> None:
        self.jobs.drop("suggest")
        self._wanted = True

    def on_edit(self, event: Event) -> None:
        self.form = Form(self.desk, self._pick(event.arg) if event.arg else None)

    def on_type(self, event: Event) -> None:
        if self.form:
            self.form.take(event.arg, event.value)

    def on_close(self, event: Event) -> None:
        if self.form:
            if event.arg:
                self.form.store(remove=event.arg == "remove")
            self.form = None
            self.jobs.drop("draft")
