"""The Failures tab: the kinds of failure, what catches each, and tags that a model proposes."""

from typing import Any

from ..common.table import Rows
from ..study.suggest.given import given_checks
from ..study.suggest.report import Suggestions, details_of
from ..study.suggest.suggest import suggest
from ..study.tagging.propose import ProposedTags, propose_tags
from ..study.tagging.store import accept_tags
from ..workbench_state import adopting, tagging
from .tab import Event, Tab


class FailuresTab(Tab):
    name = "failures"

    def __post_init__(self) -> None:
        self._searched = ""  # The tag that checks were last sought for.
        self._found: Suggestions | None = None
        self._proposed: ProposedTags | None = None
        self._left_out: set[str] = set()

    def context(self) -> dict[str, Any]:
        state, proposed = self.state, self._proposed
        checked = self.checked(state.runner)
        modes = tagging.failure_modes(state, checked.results)
        notes = state.folder.notes()
        return {
            "modes": modes,
            "checked": checked,
            "tags": tagging.in_use(state),
            "notes": notes,
            "noted": [name for name in modes.untagged if name in notes],
            "searching": self.jobs.get("kind"),
            "searched": self._searched,
            "found": self._found,
            "found_notes": [] if self._found is None else details_of(self._found).brief_notes,
            "grouping": self.jobs.get("tags"),
            "proposed": proposed,
            "left_out": self._left_out,
        }

    def take_results(self) -> None:
        if (job := self.jobs.get("kind")) and job.result is not None:
            self.jobs.drop("kind")
            self._found = job.result
            purposes = details_of(job.result).purposes
            for check in job.result:
                purpose = purposes.get(check.id)
                adopting.tick(self.state, check, found_for=self._searched, purpose=purpose)
        if (job := self.jobs.get("tags")) and job.result is not None:
            self.jobs.drop("tags")
            self._proposed, self._left_out = job.result, set()

    def static(self) -> tuple[Rows, str]:
        modes = tagging.failure_modes(self.state, self.checked(self.state.runner).results)
        rows = Rows({"tag": m.tag, "cases": len(m.cases), "caught by": m.caught_by} for m in modes)
        return rows, "" if rows else "No bad case has a tag yet."

    def on_find_checks(self, event: Event) -> None:
        state = self.state
        cases, target, budget = state.cases, state.folder.labelled(event.arg), state.choices.budget
        self._searched, self._found = event.arg, None
        given = given_checks(state.folder, adopting.proposed(state))
        title = f"Looking for checks on “{event.arg}”"
        self.jobs.start(
            "kind", event.arg, title, lambda: suggest(cases, target, budget, given=given)
        )

    def on_retag(self, event: Event) -> None:
        """The argument names the field, and starts with the case's place in the study."""
        tags = tagging.typed_tags(event.fields.get(f"tags {event.arg}", ""))
        tagging.store(self.state, int(event.arg.split()[0]), tags)

    def on_group(self, event: Event) -> None:
        folder, model = self.state.folder, self.state.model.model()
        self.jobs.start(
            "tags", model.model, "Grouping the notes", lambda: propose_tags(folder, model)
        )

    def on_include(self, event: Event) -> None:
        if event.value:
            self._left_out.discard(event.arg)
        else:
            self._left_out.add(event.arg)

    def on_accept(self, event: Event) -> None:
        if self._proposed and event.arg in self._proposed:
            name = event.fields.get(f"proposed {event.arg}", event.arg)
            # A case may have been labelled pass since the model read its note.
            state, bad = self.state, self.state.labelled("fail")
            ticked = [case for case in self._proposed[event.arg] if case not in self._left_out]
            cases = [case for case in ticked if bad[state.index[case]]]
            accept_tags(self.state.folder, {name: cases})
            del self._proposed[event.arg]
            self.state.refresh()

    def on_dismiss(self, event: Event) -> None:
        if self._proposed:
            self._proposed.pop(event.arg, None)
