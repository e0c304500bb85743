"""The part of the Checks tab that has a model propose checks from the app's prompt."""

from typing import Any

from ..checks.base import check_keys
from ..common.errors import LlmgateError
from ..study.propose.propose import propose
from ..study.propose.report import Proposal, proposals_in
from ..study.suggest.given import Given, given_checks
from ..workbench_state import adopting
from ..workbench_state.choices import Pick
from .tab import Event, Tab


class ProposalControls(Tab):
    is_proposing = False
    prompt = ""

    def _proposals(self) -> list[Proposal]:
        job = self.jobs.get("propose")
        return list(proposals_in(job.result)) if job and job.result is not None else []

    def _is_ticked(self, proposal: Proposal) -> bool:
        pick = adopting.listed(self.state, proposal.check)
        return bool(pick and pick.ticked)

    def proposal_panel(self) -> dict[str, Any] | None:
        if not self.is_proposing:
            return None
        rows = [
            {
                "id": proposal.check.id,
                "settings": Pick(
                    keys=check_keys(proposal.check), origin="own", ticked=False
                ).settings,
                "source": proposal.source,
                "quote": proposal.quote,
                "fails": self.state.mask(case.id for case, miss in proposal.outcomes if miss),
                "tried": len(proposal.outcomes),
                "reason": next((miss.reason for _, miss in proposal.outcomes if miss), ""),
                "ticked": self._is_ticked(proposal),
            }
            for proposal in self._proposals()
        ]
        return {"job": self.jobs.get("propose"), "rows": rows}

    def candidates(self) -> list[Given]:
        """The proposals for suggest to try: those that the user has not already ticked."""
        checks = [each.check for each in self._proposals() if not self._is_ticked(each)]
        return given_checks(self.state.folder.path, checks)

    def on_show_proposals(self, event: Event) -> None:
        self.is_proposing = not self.is_proposing

    def on_prompt(self, event: Event) -> None:
        self.prompt = event.value

    def on_model(self, event: Event) -> None:
        self.state.model.take(event.arg, event.value)

    def on_propose(self, event: Event) -> None:
        if not self.prompt.strip():
            raise LlmgateError("Type or paste the app’s prompt first.")
        folder, prompt, model = self.state.folder, self.prompt, self.state.model.model()
        self.jobs.drop("propose")
        self.jobs.need(
            "propose", model.model, "Asking the model", lambda: propose(folder, prompt, model)
        )

    def on_tick_proposal(self, event: Event) -> None:
        for proposal in self._proposals():
            if proposal.check.id == event.arg:
                adopting.set_ticked(self.state, proposal.check, ticked=event.value)
