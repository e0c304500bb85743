"""The Export view: settle today's failures, read the gate, and write it."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...checks.base import Check
from ...common.table import Rows
from ...study.export import report
from ...study.export.on_failures import OnFailures
from ...workbench_state.exporting import Failing, failing, python
from ...workbench_state.jobs import Jobs
from ...workbench_state.state import WorkbenchState, stamp
from .view import Event, Links, Tab


class ExportTab(Tab):
    name = "export"

    def __init__(
        self, state: WorkbenchState, jobs: Jobs, links: Links, gate: str | None = None
    ) -> None:
        super().__init__(state, jobs, links)
        self._given = gate
        self._ready: tuple[object, Callable[[], report.Export]] | None = None

    @property
    def gate(self) -> str:
        usual = f"exports/{self.state.study._folder.name}.gate.yaml"
        return self.state.choices.gates.get(self._given or "") or self._given or usual

    def context(self) -> dict[str, Any]:
        state, gate = self.state, self.gate
        checked = self.checked(filed=state.gate_lacks_corrections)
        checks, self._ready = state.ticked(), None
        shown: dict[str, Any] = dict.fromkeys(["failing", "trial", "written", "python"])
        shown |= {
            "checks": checks,
            "checked": checked,
            "command": f"llmgate-nb gate {shlex.quote(gate)}",
        }
        if not checks or any(check.id not in checked.results for check in checks):
            return shown
        red = failing(state, checks, [checked.results[check.id] for check in checks])
        settled = self._settled(red)
        shown |= {"failing": red, "settled": settled}
        if len(settled) < len(red):
            return shown

        def prepare() -> report.Export:
            return state.study._prepare(gate, checks, settled)

        key = gate, checks, settled, state.edition
        written = self.jobs.get("write")
        title = "Running the gate twice, and trying its strength"
        trial = self.jobs.need("trial", (key, stamp(Path(gate))), title, prepare)
        self._ready = (key, prepare) if trial.result else None
        return shown | {
            "trial": trial,
            "written": written if written and written.key == key else None,
            "python": python(gate, checks, settled),
        }

    def _settled(self, red: list[Failing]) -> dict[str, OnFailures]:
        chosen = self.state.choices.on_failures
        return {
            f.check.id: chosen[f.check.id]
            for f in red
            if (how := chosen.get(f.check.id))
            and not isinstance({"floor": f.floor, "known": f.known_risk}.get(how), str)
        }

    def static(self) -> tuple[Rows, str]:
        results, chosen = self.checked().results, self.state.choices.on_failures

        def row(check: Check) -> dict[str, Any]:
            fails = int(results[check.id].fails.sum()) if check.id in results else None
            how = chosen.get(check.id, "not chosen yet") if fails else None
            return {"check": check.id, "fails today": fails, "settled as": how}

        rows = Rows(map(row, self.state.ticked()))
        return rows, f"These go into {Path(self.gate).name}." if rows else "No check is ticked."

    def on_gate(self, event: Event) -> None:
        self.state.choose(gates=self.state.choices.gates | {self._given or "": event.value.strip()})

    def on_settle(self, event: Event) -> None:
        """With no check named, it settles all."""
        how, _, name = event.arg.partition(" ")
        names = [name] if name else [check.id for check in self.state.ticked()]
        self.state.choose(on_failures=self.state.choices.on_failures | dict.fromkeys(names, how))

    def on_write(self, event: Event) -> None:
        """The steps run afresh, as files may have changed since the trial."""
        if self._ready and event.arg == self.gate:  # Only what was on show.
            key, prepare = self._ready

            def write() -> report.Export:
                export = prepare()
                export._write()
                return export

            self.jobs.drop("write")
            self.jobs.need("write", key, "Exporting", write)
