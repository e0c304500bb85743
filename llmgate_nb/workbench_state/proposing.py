"""Keep the checks that a model proposed, and offer them to each search for checks."""

from ..checks.base import Check, check_hash, check_keys
from ..study.propose.report import Proposals
from .choices import make_check
from .state import WorkbenchState


def keep(state: WorkbenchState, proposals: Proposals) -> None:
    state.proposals = proposals
    state.choose(proposed=[check_keys(check) for check in proposals])


def candidates(state: WorkbenchState) -> list[Check]:
    """All but those that the user has written too, which would then be listed twice."""
    written = {
        check_hash(pick.check())
        for pick in state.choices.picks
        if not (pick.suggested_as or pick.is_adopted)
    }
    checks = map(make_check, state.choices.proposed)
    return [check for check in checks if check_hash(check) not in written]
