"""The Judges tab: the spread of repeats, a threshold to move, and agreement with the labels."""

from typing import Any

import numpy as np

from ..common.errors import LlmgateError
from ..common.report.html import Html
from ..common.table import Rows
from ..statistics.queue_risk import QueueRisk
from ..statistics.scores import ScoreTable
from ..statistics.stability import flip_rate
from ..workbench_state.judge_figures import judge_figures
from .judge_controls import JudgeControls
from .tab import Event


class JudgesTab(JudgeControls):
    name = "judges"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._thresholds: dict[str, float] = {}

    def context(self) -> dict[str, Any]:
        state = self.state
        if not state.tables:
            return {"table": None} | self.controls(None)
        if self.selected not in state.tables:
            self.selected = next(iter(state.tables))
        name, table = self.selected, state.tables[self.selected]
        shown = {"table": table, "name": name} | self.controls(table)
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
