"""The Judges tab: a judge's figures at a threshold to move, and buttons to add, edit and run it."""

from typing import Any

import numpy as np

from ..common.errors import LlmgateError
from ..common.report.html import Html
from ..common.table import Rows
from ..judges.base import NamedJudge, judge_key
from ..judges.draft import draft_keys
from ..judges.python import External
from ..statistics.queue_risk import QueueRisk
from ..statistics.scores import ScoreTable
from ..statistics.stability import flip_rate
from ..study.judging.run import calls_needed
from ..workbench_state import judge_form
from ..workbench_state.jobs import Job
from ..workbench_state.judge_figures import judge_figures
from .tab import Event, Tab

_MOST_REPEATS = 100


class JudgesTab(Tab):
    name = "judges"

    def __post_init__(self) -> None:
        self.selected = ""
        self.repeats = 5
        self.form: judge_form.JudgeForm | None = None
        self.removed: NamedJudge | None = None
        self._drafted_for: set[str] = set()  # The cases of the kind that the form's judge is for.
        self._counted: tuple[object, int | str] = None, 0
        self._thresholds: dict[str, float] = {}

    def context(self) -> dict[str, Any]:
        state = self.state
        if not state.tables:
            return {"table": None} | self._controls(None)
        if self.selected not in state.tables:
            self.selected = next(iter(state.tables))
        name, table = self.selected, state.tables[self.selected]
        shown = {"table": table, "name": name} | self._controls(table)
        if not table.counts.any():
            return shown
        threshold = self._thresholds.get(name, table.judge.threshold)
        figures = judge_figures(state, table, threshold)
        job = self.jobs.need(f"risk {name}", table, "Replaying its runs", lambda: self._risk(table))
        for column in figures.columns:
            self.links.to(column.title, column.cases)
        from ..charts.embedded import spread_of_scores  # altair takes seconds to import.

        marks = [column._asdict() | {"cases": None} for column in figures.columns]
        return (
            shown
            | figures._asdict()
            | {
                "threshold": threshold,
                "slider_step": 10.0 ** np.floor(np.log10(np.ptp(figures.scale) / 20)) / 2,
                "chart": Html(spread_of_scores(marks, figures.scale, threshold)),
                "job": job,
                "risk": job.result.at(threshold) if isinstance(job.result, QueueRisk) else None,
                "by_model": state.labelled_by("model"),
            }
        )

    def moved_tables(self) -> dict[str, ScoreTable]:
        table, threshold = self.state.tables.get(self.selected), self._thresholds.get(self.selected)
        if table is None or threshold is None or threshold == table.threshold:
            return {}
        return {self.selected: table.moved_to(threshold)}

    def _risk(self, table: ScoreTable) -> QueueRisk | str:
        try:
            return QueueRisk(table, table.judge.threshold)
        except LlmgateError as error:
            return str(error)

    def static(self) -> tuple[Rows, str]:
        rows = Rows(
            {
                "judge": name,
                "threshold": table.judge.threshold,
                "cases that flip": flip_rate(table, table.opinions),
                "passes": int(table.opinions.passes.sum()),
                "fails": int(table.opinions.fails.sum()),
                "failed judgements": table.total_failed,
            }
            for name, table in self.state.tables.items()
        )
        return rows, "" if rows else "No judge has run yet; call study.judge(…, repeats=5)."

    def on_judge(self, event: Event) -> None:
        self.selected = event.arg

    def on_threshold(self, event: Event) -> None:
        self._thresholds[self.selected] = float(event.value)

    def on_own_threshold(self, event: Event) -> None:
        self._thresholds.pop(self.selected, None)

    @property
    def _judge(self) -> NamedJudge:
        return self.state.folder.judge(self.selected)

    def _controls(self, table: ScoreTable | None) -> dict[str, Any]:
        """What the template needs for the selected judge's buttons, and for the form."""
        can_run = table and not isinstance(table.judge, External)
        return {
            "draft": self.form and self._draft(self.form),
            "can_edit": table and judge_form.can_edit(table.judge),
            "calls": self._calls(table) if table and can_run else None,
        }

    def _calls(self, table: ScoreTable) -> int | str:
        """Or why it can make none. Counting reads every case, so the slider must not repeat it."""
        if self._counted[0] != (key := (table, self.repeats)):
            try:
                store = self.state.folder.store
                self._counted = key, calls_needed(store, table.judge, table.cases, self.repeats)
            except LlmgateError as error:
                self._counted = key, str(error)
        return self._counted[1]

    def _draft(self, form: judge_form.JudgeForm) -> dict[str, Any]:
        shown = {"kinds": list(judge_form.KINDS), "few": judge_form.FEW, "fault": None}
        try:
            judge = form.judge()
        except LlmgateError as error:
            return shown | {"fault": str(error), "trial": self.jobs.get("try"), "is_stale": True}
        trial = self.jobs.get("try")
        return shown | {
            "trial": trial,
            "is_stale": trial and trial.key != judge,
            "python": judge_form.python(judge),
            "asks_afresh": form.original and judge_key(form.original) != judge_key(judge),
        }

    def _require_no_run(self) -> None:
        if self.state.is_judging:
            raise LlmgateError("A judge is running. Wait for it, or stop it first.")

    def draft_for(self, tag: str) -> None:
        """Open the form on a first judge for one kind of failure."""
        if self.form:
            raise LlmgateError("A form is open under Judges. Save it or cancel it first.")
        self.jobs.drop("try")
        self.form = judge_form.JudgeForm(self.state.folder, None)
        self._drafted_for = {name for name, tags in self.state.tags.items() if tag in tags}
        settings = self.state.model.settings
        model = {
            k: settings[k]
            for k in ("model", "base_url", "api_key_env", "structured")
            if settings.get(k)
        }
        for name, value in (model | draft_keys(tag)).items():
            self.form.take(name, value)

    def on_edit(self, event: Event) -> None:
        self.jobs.drop("try")
        self.form = judge_form.JudgeForm(self.state.folder, self._judge if event.arg else None)
        self._drafted_for = set()

    def on_type(self, event: Event) -> None:
        if self.form:
            self.form.take(event.arg, event.value)

    def on_try(self, event: Event) -> None:
        if self.form:
            folder, judge, cases = self.state.folder, self.form.judge(), self.state.cases
            preferred = self._drafted_for
            self.jobs.start(
                "try",
                judge,
                "Trying it",
                lambda: judge_form.try_on_a_few(folder, judge, cases, preferred),
            )

    def on_close(self, event: Event) -> None:
        if self.form and event.arg == "save":
            if self.form.original:
                self._require_no_run()  # At its end, a run stores the settings that it ran with.
                self.state.judging = None
            self.selected, self.removed = self.form.store().id, None
            self.state.refresh()
        self.form = None
        self.jobs.drop("try")

    def on_repeats(self, event: Event) -> None:
        typed = event.value.strip()
        if not (typed.isdecimal() and 1 <= int(typed) <= _MOST_REPEATS):
            raise LlmgateError(f"Repeats is a whole number from 1 to {_MOST_REPEATS}, such as 5.")
        self.repeats = int(typed)

    def on_run(self, event: Event) -> None:
        self._require_no_run()
        folder, cases, repeats = self.state.folder, self.state.cases, self.repeats
        judge = self._judge
        self.state.judging = Job(
            "judging",
            judge.id,
            f"Running {judge.id}",
            lambda: judge_form.run(folder, judge, cases, repeats),
        )

    def on_remove(self, event: Event) -> None:
        self._require_no_run()
        judge = self.state.folder.judge(event.arg)
        self.state.folder.remove_judge(judge)
        self.removed, self.form, self.state.judging = judge, None, None
        self.state.refresh()

    def on_restore(self, event: Event) -> None:
        if self.removed:
            self.state.folder.add_judge(self.removed)
            self.selected, self.removed = self.removed.id, None
            self.state.refresh()
