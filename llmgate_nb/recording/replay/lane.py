"""The runner's lane for a recipe with `replay`: the app, with our server between it and the world.

A lane has its own ports and runs one case at a time, so every request has one case.
"""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec.structs import replace

from ...cases.case import Case
from ...common.files import with_home
from ...common.jsontext import encode, parse
from ...common.secrets import Secrets
from ..apps import Command
from ..environment import Environment
from ..function_app import FunctionApp
from ..processes import is_busy
from ..recipe import Recipe
from ..rows import seen_by_app
from ..runner import Played, Runner, committed_text, played_from
from ..worker.messages import Attempt, Called, Channel, ReplayRules, Reply, Returned, Run
from .bodies import Body
from .calls import (
    FUNCTION,
    STARTUP,
    Call,
    CaseCalls,
    Incoming,
    Outgoing,
    Request,
    is_embedding,
    text_of_replies,
)
from .exchange import Exchange, Forwarded, Shared, refusal
from .matching import Ignoring
from .old_objects import OldObjects
from .pace import Pace, SharedClock
from .server import HOST, Server, serving

if TYPE_CHECKING:
    from .live import Live


class Play:
    """One run of the app. Without `live` it has no keys, and gets only the `stored` replies."""

    def __init__(
        self,
        recipe: Recipe,
        environment: Environment,
        stored: Mapping[str, CaseCalls],
        live: "Live | None" = None,
        *,
        sorts_folders: bool = True,
    ) -> None:
        self.recipe, self.stored, self.live = recipe, stored, live
        self.sorts_folders = sorts_folders
        self.variables = environment.for_app(with_keys=live is not None)
        self.secrets = live.secrets if live else environment.secrets()
        self.ignoring = Ignoring(recipe.replay.ignore)
        calls = live.all_calls() if live else (c for each in stored.values() for c in each.calls)
        self.embeddings = _embeddings(calls, self.ignoring)

    def run(
        self, cases: Sequence[Case], lanes: int, go_on: Callable[[Played], bool]
    ) -> dict[str, Played]:
        """See Runner.run. There is always a start-up."""
        with serving() as server:
            each = [_Lane(self, server) for _ in range(max(min(lanes, len(cases)), 1))]
            runner = Runner(each, self.recipe.keys.retries, go_on, is_live=bool(self.live))
            return {STARTUP: Played(Case(id=STARTUP), Attempt())} | runner.run(cases)


def _embeddings(calls: Iterable[Call], ignoring: Ignoring) -> dict[bytes, Call]:
    found: dict[bytes, Call] = {}
    for call in calls:
        if is_embedding(call.request) and call.status == 200:
            found.setdefault(ignoring.key(call.request), call)
    return found


class _Lane:
    def __init__(self, play: Play, server: Server) -> None:
        self._play, self._server, self._clock = play, server, SharedClock()
        self._shared = Shared(play.ignoring, play.embeddings, play.live, OldObjects())
        self._tries: dict[str, int] = {}
        self._variables = variables = dict(play.variables)
        self._begin(Case(id=STARTUP))
        recipe, services = play.recipe, play.recipe.replay.services
        ports = server.listen(services, lambda *request: self._exchange.answer(*request))
        variables |= {
            service: f"http://{HOST}:{ports[service]}{urlsplit(address).path}"
            for service, address in services.items()
        }
        self._app: Command | FunctionApp
        if recipe.keys.command:
            self._app = Command(recipe, variables)
        else:
            rules = _rules(recipe, list(ports.values()), self._clock.path, play.sorts_folders)
            self._app = FunctionApp(recipe, variables, rules, self._on_call)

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
        return self._once(case, lambda: self._app.ask(seen_by_app(case)))

    def close(self, *, gently: bool) -> None:
        """Only an app that has done something for real can have writes to finish."""
        replay = self._play.recipe.replay
        has_effects = bool(replay.allow.files or (self._play.live and replay.functions))
        self._app.stop(gently=gently and has_effects)
        with suppress(OSError):
            Path(self._clock.path).unlink()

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
            case, calls, self._shared, self._secrets, self._pace, is_live=bool(live)
        )
        self._live = live

    def _once(self, case: Case, run: Callable[[], Attempt]) -> Played:
        self._begin(case)
        exchange, attempt = self._exchange, run()
        is_awaiting_more = not self._live and attempt.answer is not None and exchange.unused()
        self._server.settle(self._pace.until_quiet() if is_awaiting_more else None)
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
        traffic = exchange.traffic(with_failures=with_failures)._replace(zone=self._zone)
        played = played_from(
            case, attempt, self._play.secrets, partial(text_of_replies, traffic.calls)
        )
        return played._replace(is_worth_a_retry=is_worth_a_retry, traffic=traffic)

    def _is_busy(self) -> bool:
        process = self._app.process
        return process is not None and is_busy(process.pid)

    def _on_call(self, called: Called, channel: Channel) -> None:
        """One of the recipe's `functions` is answered like a request."""
        incoming = Incoming("", FUNCTION, called.function, "", {}, encode(called.arguments))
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


def _rules(recipe: Recipe, ports: list[int], clock: str, sorts_folders: bool) -> ReplayRules:
    allow = recipe.replay.allow
    files = [str((recipe.folder / with_home(name)).resolve()) for name in allow.files]
    return ReplayRules(
        ports=ports,
        clock=clock,
        functions=recipe.replay.functions,
        allowed={"connections": allow.connections, "files": files, "programs": allow.programs},
        sorts_folders=sorts_folders,
    )
