"""The part of the Checks tab that has a model propose checks from the app's prompt."""

from typing import Any

from ..checks.base import check_keys
from ..common.errors import LlmgateError
from ..study.propose.propose import propose
from ..study.propose.report import Proposal, proposals_in
from ..workbench_state import adopting, proposing
from ..workbench_state.choices import settings_in
from .tab import Event, Tab

# The user must be able to compare all of a proposal with its quote.
_LONGEST_VALUE = 2000


class ProposalControls(Tab):
    is_proposing = False

    def take_results(self) -> None:
        if (job := self.jobs.get("propose")) and job.result is not None:
            self.jobs.drop("propose")
            proposing.keep(self.state, job.result)

    def _proposals(self) -> list[Proposal]:
        found = self.state.proposals
        return [] if found is None else list(proposals_in(found))

    def _is_ticked(self, proposal: Proposal) -> bool:
        pick = adopting.listed(self.state, proposal.check)
        return bool(pick and pick.ticked)

    def proposal_panel(self) -> dict[str, Any] | None:
        if not self.is_proposing:
            return None
        rows = [
            {
                "id": proposal.check.id,
                "settings": settings_in(check_keys(proposal.check), _LONGEST_VALUE),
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

    def on_show_proposals(self, event: Event) -> None:
        self.is_proposing = not self.is_proposing

    def on_prompt(self, event: Event) -> None:
        self.state.prompt = event.value

    def on_model(self, event: Event) -> None:
        self.state.model.take(event.arg, event.value)

    def on_propose(self, event: Event) -> None:
        if not self.state.prompt.strip():
            raise LlmgateError("Type or paste the app’s prompt first.")
        folder, prompt, model = self.state.folder, self.state.prompt, self.state.model.model()
        self.jobs.drop("propose")
        self.jobs.need(
            "propose", model.model, "Asking the model", lambda: propose(folder, prompt, model)
        )

    def on_tick_proposal(self, event: Event) -> None:
        for proposal in self._proposals():
            if proposal.check.id != event.arg:
                continue
            if event.value:
                adopting.tick(self.state, proposal.check)
            else:
                adopting.untick(self.state, proposal.check)
