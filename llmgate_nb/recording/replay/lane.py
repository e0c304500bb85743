"""The runner's lane for a recipe with `replay`: the app, with our server between it and the world.

A lane has its own ports and runs one case at a time, so every request has one case.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...cases.case import Case
from ...common.errors import LlmgateError
from ...common.jsontext import Row, as_text, encode, parse
from ...common.secrets import Secrets
from ..apps import Command
from ..function_app import FunctionApp
from ..processes import is_busy
from ..runner import Played, committed_text, played_from
from ..turns import ask_each_turn
from ..user_turns import plan_of
from ..worker.messages import (
    STOPPED,
    Attempt,
    Called,
    Chance,
    Channel,
    ReplayRules,
    Reply,
    Returned,
    Run,
)
from .bodies import Body
from .calls import (
    FUNCTION,
    STARTUP,
    USER,
    Call,
    CaseCalls,
    Incoming,
    Outgoing,
    Request,
    text_of_replies,
)
from .drawn_ids import ids_to_store, with_numbered_ids
from .exchange import Exchange, Forwarded, Shared, refusal
from .matching import Ignoring
from .old_objects import OldObjects
from .pace import Pace, SharedClock
from .ports import Ports
from .proxy import users_proxies
from .routes import Routes
from .server import Server

if TYPE_CHECKING:
    from .play import Play


class Lane:
    def __init__(self, play: "Play", server: Server, routes: Routes) -> None:
        self._play, self._server, self._clock = play, server, SharedClock()
        self._shared = Shared(play.ignoring, play.embeddings, play.live, OldObjects(), play.is_gate)
        self._tries: dict[str, int] = {}
        self._drawn: set[str] = set()  # Every id that the app has drawn so far.
        self._ports, recipe = Ports(play, server, routes), play.recipe
        self._variables = self._ports.variables
        self._begin(Case(id=STARTUP))
        self._app: Command | FunctionApp
        if recipe.keys.command:
            self._app = Command(recipe, self._variables)
        else:
            rules = ReplayRules(
                ports=self._ports.numbers,
                clock=self._clock.path,
                senders=self._ports.senders.path,
                stops=self._ports.stops_path,
                functions=recipe.replay.functions,
                allowed=play.allowed,
                is_live=bool(play.live),
                sorts_folders=play.sorts_folders,
                hides_proxy=not users_proxies(play.users),
            )
            self._app = FunctionApp(recipe, self._variables, rules, self._on_call)

    def start(self) -> Played | None:
        app = self._app
        if isinstance(app, Command) or app.is_running:
            return None
        self._shared = self._shared._replace(old_objects=OldObjects())
        for _ in range(1 + self._play.recipe.keys.retries):
            app.stop()
            played = self._once(Case(id=STARTUP), lambda: app.start() or Attempt())
            if not played.is_worth_a_retry:
                break
        return played

    def play(self, case: Case) -> Played:
        if isinstance(self._app, Command):  # Each case is a new process.
            self._shared = self._shared._replace(old_objects=OldObjects())
        recipe = self._play.recipe
        played = self._once(
            case, lambda: ask_each_turn(self._app.ask, case, recipe, self._users_turn)
        )
        if played.is_worth_a_retry and plan_of(case, recipe):  # It may remember this try's turns.
            self._stop_the_app(gently=True)
        return played

    def close(self, *, gently: bool) -> None:
        self._stop_the_app(gently=gently)
        for path in (self._clock.path, self._ports.senders.path, self._ports.stops_path):
            with suppress(OSError):
                Path(path).unlink()

    def _stop_the_app(self, *, gently: bool) -> None:
        """Only an app that has done something for real can have writes to finish."""
        replay = self._play.recipe.replay
        has_effects = bool(replay.allow.files or (self._play.live and replay.functions))
        self._app.stop(gently=gently and has_effects)

    def _begin(self, case: Case) -> None:
        play = self._play
        live = play.live if play.live and case.id in (*play.live.cases, STARTUP) else None
        stored = play.stored.get(case.id) or CaseCalls(case.id)
        if live:
            stored = replace(live.start_of(case.id), calls=live.reusable(case.id))
        calls, began = stored.calls, stored.began or datetime.now(UTC)
        order = calls if stored.began and not live else []
        # A live run has its machine's zone, or the app's local time could be ahead.
        self._zone = stored.zone
        self._variables["TZ"] = play.recipe.replay.env.get("TZ") or stored.zone or "UTC"
        self._secrets = play.secrets.except_in(committed_text(case))
        self._pace = Pace(began, order, self._clock, self._is_busy, is_live=bool(live))
        self._exchange = Exchange(
            case,
            calls,
            self._shared,
            self._secrets,
            self._pace,
            is_live=bool(live),
            was_stopped=self._ports.was_stopped,
        )
        self._live, self._turns = live, count(1)
        # Each live process draws its own ids as it is imported, and none of those is stored.
        seed = f"{began.astimezone(UTC).isoformat()} {case.id}"
        self._chance = Chance(seed, "" if case.id == STARTUP else stored.salt, stored.ids)
        self._ports.begin(self._exchange)

    def _once(self, case: Case, run: Callable[[], Attempt]) -> Played:
        self._begin(case)
        if isinstance(self._app, FunctionApp):
            self._app.chance = self._chance
        exchange, attempt = self._exchange, run()
        is_awaiting_more = not self._live and attempt.answer is not None and exchange.unused()
        self._server.settle(self._pace.until_quiet() if is_awaiting_more else None)
        attempt = self._as_in_production(attempt)
        self._tries[case.id] = tries = self._tries.get(case.id, 0) + 1
        may_stand = attempt.fatal or bool(attempt.effects)
        is_worth_a_retry = exchange.is_worth_a_retry() and not may_stand
        # If a model keeps failing and the app has a way round that, the failure is recorded too.
        is_last_try = tries > self._play.recipe.keys.retries
        with_failures = is_last_try and not attempt.problem and exchange.has_recovered()
        if (failure := exchange.failure()) and not (may_stand or with_failures):
            attempt = replace(attempt, answer=None, problem=failure, details=[])
        if self._live:
            self._live.remember(case.id, exchange.traffic())
        traffic = exchange.traffic(with_failures=with_failures)
        attempt, ids = self._with_steady_ids(case, attempt, traffic.calls)
        traffic = traffic._replace(zone=self._zone, ids=ids)
        played = played_from(
            case, attempt, self._play.secrets, partial(text_of_replies, traffic.calls)
        )
        return played._replace(is_worth_a_retry=is_worth_a_retry, traffic=traffic)

    def _as_in_production(self, attempt: Attempt) -> Attempt:
        """With no address of ours in the answer, and with what only our server has seen."""
        if self._ports.refused:
            effects = list(dict.fromkeys([*attempt.effects, *self._ports.refused]))
            return replace(attempt, answer=None, problem=STOPPED, effects=effects)
        written = encode(attempt.answer)
        if (real := self._ports.with_real_addresses(written)) != written:
            attempt = replace(attempt, answer=parse(real.decode()))
        return replace(attempt, details=[*attempt.details, *self._ports.remarks])

    def _with_steady_ids(
        self, case: Case, attempt: Attempt, calls: Sequence[Call]
    ) -> tuple[Attempt, dict[str, str]]:
        """With the ids that a replay is to draw again. See drawn_ids.py."""
        play, output = self._play, as_text(attempt.answer)
        self._drawn.update(each.digits for each in attempt.drawn)

        def requests() -> str:
            return b"\n".join(play.ignoring.key(call.request) for call in calls).decode()

        def stored() -> str:
            return committed_text(case) + requests() + text_of_replies(calls)

        if (steady := with_numbered_ids(output, self._drawn, self._pace.began, stored)) != output:
            attempt = replace(attempt, answer=parse(steady))
        if play.is_gate or case.id == STARTUP or not attempt.drawn:
            return attempt, {}
        answer = Ignoring(play.recipe.replay.ignore_in_outputs).masked(attempt.answer)
        return attempt, ids_to_store(attempt.drawn, requests() + as_text(answer))

    def _users_turn(self, goal: str, history: list[Row]) -> str | None:
        """It is answered like a request, by its number: so a replay has the stored turns as a script."""
        user, live = self._play.recipe.keys.user, self._live
        assert user
        asked = encode({"goal": goal, "turn": (number := next(self._turns))})
        if live:
            self._exchange.forget_users_turn(number, history)
        incoming = Incoming("", USER, user.model, "", {}, asked)
        forward = partial(live.users_turn, goal, history) if live else None
        outgoing = self._server.run(self._exchange.answer(incoming, lambda: True, forward))
        reply = parse(outgoing.content.decode())
        if "says" not in reply:
            raise LlmgateError(reply["error"]["message"])
        return None if reply["says"] is None else str(reply["says"])

    def _is_busy(self) -> bool:
        process = self._app.process
        return process is not None and is_busy(process.pid)

    def _on_call(self, called: Called, channel: Channel) -> None:
        """One of the recipe's `functions` is answered like a request."""
        incoming = Incoming(
            "", FUNCTION, called.function, "", {}, encode(called.arguments), sender=called.sender
        )
        run = partial(_run_function, called, channel, self._play.recipe.keys.timeout)

        async def answer(exchange: Exchange) -> None:
            outgoing = await exchange.answer(incoming, lambda: True, run)
            channel.send(Reply(called.number, parse(outgoing.content.decode())))

        self._server.begin(answer(self._exchange))


async def _run_function(
    called: Called,
    channel: Channel,
    timeout: float,
    _: Incoming,
    request: Request,
    secrets: Secrets,
) -> Forwarded:
    start, answer = time.perf_counter(), asyncio.wrap_future(channel.ask(Run(called.number)))
    await asyncio.wait([answer], timeout=timeout)
    returned = answer.result() if answer.done() else None
    if not isinstance(returned, Returned):
        problem = f"{request} did not end, and may have had its effect"
        return Forwarded(refusal(problem, HTTPStatus.GATEWAY_TIMEOUT), None, problem)
    if returned.problem:
        return Forwarded(refusal(returned.problem), None, returned.problem)
    call = Call(
        case="",
        request=request,
        status=200 if "returned" in returned.outcome else 400,
        reply=Body(json=secrets.data(returned.outcome)),
        ms=round(1000 * (time.perf_counter() - start)),
    )
    return Forwarded(Outgoing(200, [], encode(returned.outcome)), call)
