"""The form that adds or edits one check, and tries it as it is typed."""

from typing import Any

from ..checks.base import Check, check_keys, check_types, summary
from ..common.errors import FieldError, LlmgateError
from ..workbench_state import check_form
from ..workbench_state.choices import Pick
from ..workbench_state.jobs import Jobs
from ..workbench_state.state import WorkbenchState


class Form:
    def __init__(self, state: WorkbenchState, pick: Pick | None) -> None:
        self._state, self.pick = state, pick
        self._was = pick.keys if pick else {"type": "contains"}
        self.kind: str = self._was["type"]
        self.typed = {f.name: check_form.typed_in(f, self._was) for f in check_form.form(self.kind)}
        if pick and pick.origin in ("suggested", "offered"):
            # Its figures are about the check as it was.
            self.typed["why"] = ""

    def take(self, name: str, value: Any) -> None:
        if name != "type":
            self.typed[name] = value
            return
        old = {field.name: field.shape for field in check_form.form(self.kind)}
        self.kind = value
        self.typed = {
            f.name: self.typed[f.name]
            if old.get(f.name) == f.shape and f.name != "leak"
            else check_form.typed_in(f, {})
            for f in check_form.form(value)
        }

    def _check(self) -> Check:
        taken = {pick.id for pick in self._state.choices.picks if pick.id != self._was.get("id")}
        free = (
            n
            for n in (self.kind, *(f"{self.kind}-{n + 2}" for n in range(len(taken))))
            if n not in taken
        )
        if (name := self.typed["id"] or next(free)) in taken:
            raise FieldError("id", f"is taken: there is a check called {name}")
        return check_form.build(self.kind, self.typed | {"id": name}, self._was)

    def context(self, jobs: Jobs) -> dict[str, Any]:
        state, job, fault = self._state, None, None
        try:
            check = self._check()
            state.forget([check, *(pick.check() for pick in state.choices.picks)])
            job = jobs.need("draft", state.key(check), "Trying it", lambda: state.run([check])[0])
        except LlmgateError as error:
            fault = str(error)
        return {
            "kinds": sorted(check_types()),
            "about": summary(check_types()[self.kind]),
            "fields": check_form.form(self.kind),
            "fault": fault,
            "job": job,
        }

    def store(self, *, remove: bool) -> None:
        """An edited check is the user's own, and its held-out figures no longer hold."""
        was = self.pick
        if remove:
            self._state.put(None, was.id if was else None)
            return
        check = self._check()
        if (
            was
            and was.origin != "own"
            and not was.given
            and check_keys(check) | {"why": was.keys.get("why")} == was.keys
        ):
            return
        given = was.given if was else None
        new = Pick(
            keys=check_keys(check), origin="notebook" if given else "own", ticked=True, given=given
        )
        self._state.put(new, was.id if was else None)
