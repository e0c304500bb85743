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
        return self._given or self.desk.choices.gate or usual

    def context(self) -> dict[str, Any]:
        desk, checked, gate = self.desk, self.checked(), self.gate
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
            return desk.study._prepare(gate, checks, None, settled)

        key = gate, checks, settled, desk.edition
        self._ready, written = (key, prepare), self.jobs.get("write")
        title = "Running the gate twice, and trying its strength"
        return shown | {
            "trial": self.jobs.need("trial", (key, stamp(Path(gate))), title, prepare),
            "written": written if written and written.key == key else None,
            "python": python(gate, checks, settled),
        }

    def _settled(self, red: list[Failing]) -> dict[str, Choice]:
        chosen = self.desk.choices.on_failures
        return {
            f.check.id: chosen[f.check.id]
            for f in red
            if f.check.id in chosen
            and not (chosen[f.check.id] == "floor" and isinstance(f.floor, str))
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
        self._given = None
        self.desk.choose(gate=event.value.strip() or None)

    def on_settle(self, event: Event) -> None:
        """With no check named, it settles all."""
        how, _, name = event.arg.partition(" ")
        names = [name] if name else [check.id for check in self.desk.ticked()]
        self.desk.choose(on_failures=self.desk.choices.on_failures | dict.fromkeys(names, how))

    def on_write(self, event: Event) -> None:
        """The steps run afresh, as files may have changed since the trial."""
        if self._ready:
            key, prepare = self._ready

            def write() -> report.Export:
                export = prepare()
                export._write()
                return export

            self.jobs.drop("write")
            self.jobs.need("write", key, "Exporting", write)
