"""What the views have in common."""

from typing import Any, ClassVar, NamedTuple

from markupsafe import Markup
from msgspec import Struct

from ..checks.base import Check
from ..common.table import Rows
from ..statistics.scores import Mask
from ..workbench_state.jobs import Job, Jobs
from ..workbench_state.state import CheckResults, WorkbenchState


class Event(Struct, frozen=True):
    """A view's method `on_NAME` takes the event whose `do` is NAME."""

    do: str
    arg: str = ""
    value: Any = None
    fields: dict[str, str] = {}  # What has been typed but not yet sent.


class Links(dict[str, Mask]):
    """The cases behind each number on the screen, by a title that says which they are."""

    def to(self, title: str, cases: Mask) -> str:
        self[title] = cases
        return title

    def count(self, title: str, cases: Mask, text: object = None) -> Markup:
        if not cases.any():
            return Markup("<span>{}</span>").format(text or 0)
        link = Markup('<button class="link" data-do="show" data-arg="{0}" title="{0}">{1}</button>')
        return link.format(self.to(title, cases), text or f"{cases.sum():,}")


class Checked(NamedTuple):
    checks: dict[str, Check]
    results: dict[str, CheckResults]  # Of those that have run.
    job: Job[Any] | None  # Unless all have.


class Tab:
    name: ClassVar[str]

    def __init__(self, state: WorkbenchState, jobs: Jobs, links: Links) -> None:
        self.state, self.jobs, self.links = state, jobs, links

    def context(self) -> dict[str, Any]:
        """What its template needs, beside the view itself."""
        raise NotImplementedError

    def static(self) -> tuple[Rows, str]:
        """A table for where no kernel runs, and a line to go with it."""
        raise NotImplementedError

    def keep(self, fields: dict[str, str]) -> None:
        """Takes what has been typed but not sent, before any event."""

    def checked(self, *, as_loaded: bool = False) -> Checked:
        state, job = self.state, None
        checks = {pick.id: pick.check() for pick in state.choices.picks}
        if not all(state.known(check, as_loaded=as_loaded) for check in checks.values()):
            key = [state.key(check, as_loaded=as_loaded) for check in checks.values()]
            job = self.jobs.need(
                "run",
                key,
                "Running the checks",
                lambda: state.run([*checks.values()], as_loaded=as_loaded),
            )
        results = {
            name: found
            for name, check in checks.items()
            if (found := state.known(check, as_loaded=as_loaded))
        }
        if len(results) == len(checks):
            self.jobs.drop("run")
            job = None
        return Checked(checks, results, job)
