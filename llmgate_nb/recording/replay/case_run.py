"""One run of one case in a lane: what it starts from, and what comes of it."""

from collections.abc import Callable, Container, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...cases.case import Case
from ...common.errors import LlmgateError
from ...common.jsontext import Row, as_text, encode, parse
from ..runner import Played, committed_text, played_from
from ..worker.messages import (
    Attempt,
    Chance,
)
from .calls import (
    STARTUP,
    USER,
    Call,
    CaseCalls,
    Incoming,
    text_of_replies,
)
from .drawn_ids import ids_to_store, with_numbered_ids
from .exchange import Exchange, Shared
from .matching import Ignoring
from .pace import Pace

if TYPE_CHECKING:
    from .play import Play


class CaseRun:
    """In a gate, making one changes nothing. So that can be done while the app is at another case."""

    def __init__(
        self,
        case: Case,
        play: "Play",
        shared: Shared,
        pace_for: Callable[..., Pace],
        was_stopped: Callable[[], bool],
    ) -> None:
        is_live = play.live and case.id in (*play.live.cases, STARTUP)
        live = play.live if is_live else None
        self.case, self._play, self.live = case, play, live
        stored = play.stored.get(case.id) or CaseCalls(case.id)
        if live:
            stored = replace(live.start_of(case.id), calls=live.reusable(case.id))
        # A live run has its machine's zone, or the app's local time could be ahead.
        self.zone, began = stored.zone, stored.began or datetime.now(UTC)
        order = stored.calls if stored.began and not live else []
        self.pace = pace_for(began, order, is_live=bool(live))
        secrets = play.secrets.except_in(partial(committed_text, case))
        self.exchange = Exchange(
            case,
            stored.calls,
            shared,
            secrets,
            self.pace,
            is_live=bool(live),
            was_stopped=was_stopped,
        )
        # Each live process draws its own ids as it is imported, and none of those is stored.
        salt = "" if case.id == STARTUP else stored.salt
        self.chance = Chance(f"{began.astimezone(UTC).isoformat()} {case.id}", salt, stored.ids)
        self._turns = count(1)

    def played(self, attempt: Attempt, drawn: Container[str], *, is_last_try: bool) -> Played:
        """`drawn` has every id that the app's process has drawn so far."""
        case, exchange = self.case, self.exchange
        may_stand = attempt.fatal or bool(attempt.effects)
        is_worth_a_retry = exchange.is_worth_a_retry() and not may_stand
        # If a model keeps failing and the app has a way round that, the failure is recorded too.
        with_failures = is_last_try and not attempt.problem and exchange.has_recovered()
        if (failure := exchange.failure()) and not (may_stand or with_failures):
            attempt = replace(attempt, answer=None, problem=failure, details=[])
        if self.live:
            self.live.remember(case.id, exchange.traffic())
        traffic = exchange.traffic(with_failures=with_failures)
        attempt, ids = self._with_steady_ids(attempt, drawn, traffic.calls)
        traffic = traffic._replace(zone=self.zone, ids=ids)
        replies = partial(text_of_replies, traffic.calls)
        played = played_from(case, attempt, self._play.secrets, replies)
        return played._replace(is_worth_a_retry=is_worth_a_retry, traffic=traffic)

    async def users_turn(self, goal: str, history: list[Row]) -> str | None:
        """It is answered like a request, by its number: so a replay has the stored turns as a script."""
        user, live = self._play.recipe.keys.user, self.live
        assert user
        asked = encode({"goal": goal, "turn": (number := next(self._turns))})
        if live:
            self.exchange.forget_users_turn(number, history)
        incoming = Incoming("", USER, user.model, "", {}, asked)
        forward = partial(live.users_turn, goal, history) if live else None
        outgoing = await self.exchange.answer(incoming, lambda: True, forward)
        reply = parse(outgoing.content.decode())
        if "says" not in reply:
            raise LlmgateError(reply["error"]["message"])
        return None if reply["says"] is None else str(reply["says"])

    def _with_steady_ids(
        self, attempt: Attempt, drawn: Container[str], calls: Sequence[Call]
    ) -> tuple[Attempt, dict[str, str]]:
        """With the ids that a replay is to draw again. See drawn_ids.py."""
        case, play, output = self.case, self._play, as_text(attempt.answer)

        def requests() -> str:
            return b"\n".join(play.ignoring.key(call.request) for call in calls).decode()

        def stored() -> str:
            return committed_text(case) + requests() + text_of_replies(calls)

        if (steady := with_numbered_ids(output, drawn, self.pace.began, stored)) != output:
            attempt = replace(attempt, answer=parse(steady))
        if play.is_gate or case.id == STARTUP or not attempt.drawn:
            return attempt, {}
        answer = Ignoring(play.recipe.replay.ignore_in_outputs).masked(attempt.answer)
        return attempt, ids_to_store(attempt.drawn, requests() + as_text(answer))
