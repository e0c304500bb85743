"""The Export view: settle today's failures, read the gate, and write it."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...checks.base import Check
from ...common.table import Rows
from ...study.desk.desk import Desk, stamp
from ...study.desk.exporting import Failing, failing, python
from ...study.export import report
from ...study.export.settle import Choice
from .jobs import Jobs
from .view import Event, Links, View


class Export(View):
    name = "export"

    def __init__(self, desk: Desk, jobs: Jobs, links: Links, gate: str | None = None) -> None:
        super().__init__(desk, jobs, links)
        self._given = gate
        self._ready: tuple[object, Callable[[], report.Export]] | None = None

    @property
    def gate(self) -> str:
        usual = f"exports/{self.desk.study._folder.name}.gate.yaml"
        return self.desk.choices.gates.get(self._given or "") or self._given or usual

    def context(self) -> dict[str, Any]:
        desk, gate = self.desk, self.gate
        checked = self.checked(filed=desk.gate_lacks_corrections)
        checks, self._ready = desk.ticked(), None
        shown: dict[str, Any] = dict.fromkeys(["failing", "trial", "written", "python"])
        shown |= {
            "checks": checks,
            "checked": checked,
            "command": f"llmgate-nb gate {shlex.quote(gate)}",
        }
        if not checks or any(check.id not in checked.results for check in checks):
            return shown
        red = failing(desk, checks, [checked.results[check.id] for check in checks])
        settled = self._settled(red)
        shown |= {"failing": red, "settled": settled}
        if len(settled) < len(red):
            return shown

        def prepare() -> report.Export:
            return desk.study._prepare(gate, checks, settled)

        key = gate, checks, settled, desk.edition
        written = self.jobs.get("write")
        title = "Running the gate twice, and trying its strength"
        trial = self.jobs.need("trial", (key, stamp(Path(gate))), title, prepare)
        self._ready = (key, prepare) if trial.result else None
        return shown | {
            "trial": trial,
            "written": written if written and written.key == key else None,
            "python": python(gate, checks, settled),
        }

    def _settled(self, red: list[Failing]) -> dict[str, Choice]:
        chosen = self.desk.choices.on_failures
        return {
            f.check.id: chosen[f.check.id]
            for f in red
            if (how := chosen.get(f.check.id))
            and not isinstance({"floor": f.floor, "known": f.known_risk}.get(how), str)
        }

    def static(self) -> tuple[Rows, str]:
        results, chosen = self.checked().results, self.desk.choices.on_failures

        def row(check: Check) -> dict[str, Any]:
            fails = int(results[check.id].fails.sum()) if check.id in results else None
            how = chosen.get(check.id, "not chosen yet") if fails else None
            return {"check": check.id, "fails today": fails, "settled as": how}

        rows = Rows(map(row, self.desk.ticked()))
        return rows, f"These go into {Path(self.gate).name}." if rows else "No check is ticked."

    def on_gate(self, event: Event) -> None:
        self.desk.choose(gates=self.desk.choices.gates | {self._given or "": event.value.strip()})

    def on_settle(self, event: Event) -> None:
        """With no check named, it settles all."""
        how, _, name = event.arg.partition(" ")
        names = [name] if name else [check.id for check in self.desk.ticked()]
        self.desk.choose(on_failures=self.desk.choices.on_failures | dict.fromkeys(names, how))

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
