"""The Judges view: the spread of repeats, a threshold to move, and agreement with the labels."""

from typing import Any, NamedTuple

import numpy as np

from ...common.errors import LlmgateError
from ...common.table import Rows
from ...statistics.intervals import rate
from ...statistics.queue_risk import QueueRisk
from ...statistics.sheet import Ruling, Sheet, split
from ...workbench_state.jobs import Jobs
from ...workbench_state.state import WorkbenchState
from .view import Event, Links, Tab

_MOST_COLUMNS = 240


class Column(NamedTuple):
    """One mark of the chart. Its heights are shares of the scale."""

    title: str
    kind: str
    low: float
    mean: float
    high: float


class JudgesTab(Tab):
    name = "judges"

    def __init__(self, state: WorkbenchState, jobs: Jobs, links: Links) -> None:
        super().__init__(state, jobs, links)
        self._judge = ""
        self._thresholds: dict[str, float] = {}

    def context(self) -> dict[str, Any]:
        state = self.state
        if not state.sheets:
            return {"sheet": None}
        name = self._judge = (
            self._judge if self._judge in state.sheets else next(iter(state.sheets))
        )
        sheet = state.sheets[name]
        threshold = self._thresholds.get(name, sheet.judge.threshold)
        ruling = sheet.at(threshold)
        job = self.jobs.need(f"risk {name}", sheet, "Replaying its runs", lambda: self._risk(sheet))
        return {
            "sheet": sheet,
            "name": name,
            "threshold": threshold,
            "slider_step": 10.0 ** np.floor(np.log10(np.ptp(sheet.scale()) / 20)) / 2,
            "ruling": ruling,
            "flip_rate": rate(int(ruling.flips.sum()), int(sheet.repeated.sum())),
            "columns": self._columns(sheet, ruling),
            "job": job,
            "risk": job.result.at(threshold) if isinstance(job.result, QueueRisk) else None,
            "agreement": {
                label: (passed, failed, rate(int(right.sum()), int((passed | failed).sum())))
                for label in ("pass", "fail")
                for having in [state.labelled(label)]
                for passed, failed in [(having & ruling.passes, having & ruling.fails)]
                for right in [passed if label == "pass" else failed]
            },
            "by_model": state.mask(
                n for n, label in state.labels.items() if label.source == "model"
            ),
            "variation": sheet.variation(state.groups),
            "split": split(state.groups, ruling),
            "grouped": state.mask(state.cases[n].id for group in state.groups for n in group),
        }

    def _risk(self, sheet: Sheet) -> QueueRisk | str:
        try:
            return self.state.study.queue_risk(sheet.judge, sheet.judge.threshold)
        except LlmgateError as error:
            return str(error)

    def _columns(self, sheet: Sheet, ruling: Ruling) -> list[Column]:
        (low, high), made = sheet.scale(), []
        for number, rows in enumerate(sheet.columns(_MOST_COLUMNS), 1):
            ends = sheet.lows[rows].min(), sheet.means[rows].mean(), sheet.highs[rows].max()
            flips = int(ruling.flips[rows].sum())
            which = f"{len(rows)} cases in column {number}, of which {flips} flip"
            which = self.state.cases[rows[0]].id if len(rows) == 1 else which
            cases = np.zeros_like(ruling.flips)
            cases[rows] = True
            title = f"{which}: {sheet.judge.id} scores {ends[0]:.3g} to {ends[2]:.3g}"
            kind = "flips" if flips else "pass" if ruling.passes[rows].mean() >= 0.5 else "fail"
            heights = ((end - low) / (high - low) for end in ends)
            made.append(Column(self.links.to(title, cases), kind, *heights))
        return made

    def static(self) -> tuple[Rows, str]:
        rows = Rows(
            {
                "judge": name,
                "threshold": sheet.judge.threshold,
                "cases that flip": rate(int(sheet.ruling.flips.sum()), int(sheet.repeated.sum())),
                "passes": int(sheet.ruling.passes.sum()),
                "fails": int(sheet.ruling.fails.sum()),
                "failed judgements": int(sheet.failed.sum()),
            }
            for name, sheet in self.state.sheets.items()
        )
        return rows, "" if rows else "No judge has run yet; call study.judge(…, repeats=5)."

    def on_judge(self, event: Event) -> None:
        self._judge = event.arg

    def on_threshold(self, event: Event) -> None:
        self._thresholds[self._judge] = float(event.value)

    def on_own_threshold(self, event: Event) -> None:
        self._thresholds.pop(self._judge, None)
