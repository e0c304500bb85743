"""The runner's lane for a recipe with `replay`: the app, with our server between it and the world.

A lane has its own ports and runs one case at a time, so every request has one case.
"""

import asyncio
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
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
from ..providers import TOKENIZER_HOST
from ..recipe import Recipe
from ..replay_keys import SERVICE_ADDRESS
from ..rows import seen_by_app
from ..runner import Played, Runner, committed_text, played_from
from ..worker.messages import (
    STOPPED,
    Attempt,
    Called,
    Channel,
    Effect,
    EffectKind,
    ReplayRules,
    Reply,
    Returned,
    Run,
    is_allowed,
)
from .bodies import Body, content_of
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
from .proxy import Proxy, users_proxies
from .routes import Routes, address_of, as_to_a_host, origin_of
from .server import HOST, Server, serving

if TYPE_CHECKING:
    from .live import Live

_DISTRUST = (
    "llmgate-nb: a client of the app did not accept our certificate for one of the `hosts`. "
    "Have it trust the file that SSL_CERT_FILE names, or give it an address under `services`."
)


class Play:
    """One run of the app. Without `live` it has no keys, and gets only the `stored` replies."""

    def __init__(
        self,
        recipe: Recipe,
        environment: Environment,
        stored: Mapping[str, CaseCalls],
        live: "Live | None" = None,
        *,
        is_gate: bool = False,
    ) -> None:
        self.recipe, self.stored, self.live = recipe, stored, live
        # In format 1, a prompt was built from a folder in the order that the system gave.
        self.sorts_folders = not is_gate or any(each.began for each in stored.values())
        self.users, self.allowed = environment.users, _allowed(recipe)
        self.variables = environment.for_app(with_keys=live is not None)
        # A live run may take its key from `.env`, but a replay has the placeholder.
        self.kept = {*recipe.replay.services, *environment.settings, *environment.placeholders}
        self.kept -= environment.placeholders.keys() if live else set()
        if not is_gate or recipe.tokenizers.is_dir():
            self.variables.setdefault("TIKTOKEN_CACHE_DIR", str(recipe.tokenizers.resolve()))
        if not is_gate:
            self.allowed["connections"].append(TOKENIZER_HOST)
            self.allowed["files"].append(str(recipe.tokenizers.resolve()))
        self._bases = _other_addresses(recipe, environment, stored, is_live=bool(live))
        self.secrets = live.secrets if live else environment.secrets()
        self.ignoring = Ignoring(recipe.replay.ignore)
        calls = live.all_calls() if live else (c for each in stored.values() for c in each.calls)
        self.embeddings = _embeddings(calls, self.ignoring)

    def run(
        self, cases: Sequence[Case], lanes: int, go_on: Callable[[Played], bool]
    ) -> dict[str, Played]:
        """See Runner.run. There is always a start-up."""
        with (
            closing(Routes(self.recipe.replay, self._bases, self.users)) as routes,
            serving() as server,
        ):
            each = [_Lane(self, server, routes) for _ in range(max(min(lanes, len(cases)), 1))]
            runner = Runner(each, self.recipe.keys.retries, go_on, is_live=bool(self.live))
            return {STARTUP: Played(Case(id=STARTUP), Attempt())} | runner.run(cases)


def _allowed(recipe: Recipe) -> dict[EffectKind, list[str]]:
    allow = recipe.replay.allow
    files = [str((recipe.folder / with_home(name)).resolve()) for name in allow.files]
    return {"connections": [*allow.connections], "files": files, "programs": allow.programs}


def _other_addresses(
    recipe: Recipe, environment: Environment, stored: Mapping[str, CaseCalls], *, is_live: bool
) -> dict[str, str]:
    """The real addresses of `services` that the app may come by, each with its service.

    A reply may name one, as for the results of a batch, and so may a `.env` file.
    """
    found, services = {}, recipe.replay.services
    calls = (call for each in stored.values() for call in each.calls)
    replies = b"" if is_live else b"".join(content_of(c.reply) + encode(c.headers) for c in calls)
    for service, address in services.items():
        if is_live or urlsplit(address).netloc.encode() in replies:
            found[address] = service
        found |= {
            each[service]: service for each in environment.dotenvs.values() if service in each
        }
    return {
        address: service
        for address, service in found.items()
        if re.fullmatch(SERVICE_ADDRESS, address)
        if not _is_allowed(address_of(address), recipe.replay.allow.connections)
    }


def _is_allowed(address: str, allowed: list[str]) -> bool:
    host, _, port = address.rpartition(":")
    return is_allowed([host], port, allowed)


def _embeddings(calls: Iterable[Call], ignoring: Ignoring) -> dict[bytes, Call]:
    found: dict[bytes, Call] = {}
    for call in calls:
        if is_embedding(call.request) and call.status == 200:
            found.setdefault(ignoring.key(call.request), call)
    return found


class _Lane:
    def __init__(self, play: Play, server: Server, routes: Routes) -> None:
        self._play, self._server, self._routes, self._clock = play, server, routes, SharedClock()
        self._shared = Shared(play.ignoring, play.embeddings, play.live, OldObjects())
        self._tries: dict[str, int] = {}
        recipe, services = play.recipe, play.recipe.replay.services
        ports = {service: server.listen(service, self._answer) for service in services}
        proxy = Proxy(routes, self._may_pass, self._note_distrust, play.users)
        proxy_port = server.listen_as_proxy(proxy.take, self._answer_as_a_host)
        # Each of our addresses, with the real one that it stands for.
        self._real = {f"http://{HOST}:{ports[name]}": origin_of(services[name]) for name in ports}
        self._variables = routes.variables(play.variables, proxy_port, ports.values(), play.kept)
        self._variables |= {
            service: f"http://{HOST}:{ports[service]}{urlsplit(address).path}"
            for service, address in services.items()
        }
        self._begin(Case(id=STARTUP))
        self._app: Command | FunctionApp
        if recipe.keys.command:
            self._app = Command(recipe, self._variables)
        else:
            rules = ReplayRules(
                ports=[*ports.values(), proxy_port],
                clock=self._clock.path,
                functions=recipe.replay.functions,
                allowed=play.allowed,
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
        self._refused: list[Effect] = []
        self._remarks: list[str] = []

    def _once(self, case: Case, run: Callable[[], Attempt]) -> Played:
        self._begin(case)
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
        traffic = exchange.traffic(with_failures=with_failures)._replace(zone=self._zone)
        played = played_from(
            case, attempt, self._play.secrets, partial(text_of_replies, traffic.calls)
        )
        return played._replace(is_worth_a_retry=is_worth_a_retry, traffic=traffic)

    def _as_in_production(self, attempt: Attempt) -> Attempt:
        """With no address of ours in the answer, and with what only our server has seen."""
        if self._refused:
            effects = list(dict.fromkeys([*attempt.effects, *self._refused]))
            return replace(attempt, answer=None, problem=STOPPED, effects=effects)
        written = encode(attempt.answer)
        if (real := self._with_real_addresses(written)) != written:
            attempt = replace(attempt, answer=parse(real.decode()))
        return replace(attempt, details=[*attempt.details, *self._remarks])

    def _with_real_addresses(self, content: bytes) -> bytes:
        """An SDK may put its address in a result or an error, and our port is new in each run."""
        for ours, real in self._real.items():
            content = content.replace(ours.encode(), real.encode())
        return content

    async def _answer(self, incoming: Incoming, is_awaited: Callable[[], bool]) -> Outgoing:
        if _listens_for_ever(incoming):
            return refusal(
                "a stream that never ends cannot be stored", HTTPStatus.METHOD_NOT_ALLOWED
            )
        incoming = incoming._replace(content=self._with_real_addresses(incoming.content))
        return await self._exchange.answer(incoming, is_awaited)

    async def _answer_as_a_host(
        self, incoming: Incoming, is_awaited: Callable[[], bool]
    ) -> Outgoing:
        incoming = incoming._replace(service=origin_of(incoming.service))
        routed, address = self._routes.of(incoming), address_of(incoming.service)
        if isinstance(routed, Outgoing):
            return routed
        if routed or self._exchange.is_running_a_function:
            return await self._answer(routed or as_to_a_host(incoming), is_awaited)
        self._refuse(address)
        return refusal(f"the recipe's `hosts` does not list {address}", HTTPStatus.FORBIDDEN)

    def _may_pass(self, address: str) -> bool:
        is_ours = f"http://{address}" in self._real
        if is_ours or _is_allowed(address, self._play.allowed["connections"]):
            return True
        if not self._exchange.is_running_a_function:
            self._refuse(address)
        return self._exchange.is_running_a_function

    def _refuse(self, address: str) -> None:
        self._refused.append(Effect("connections", address, "", "", is_http=True))

    def _note_distrust(self) -> None:
        self._remarks = [_DISTRUST]

    def _is_busy(self) -> bool:
        process = self._app.process
        return process is not None and is_busy(process.pid)

    def _on_call(self, called: Called, channel: Channel) -> None:
        """One of the recipe's `functions` is answered like a request."""
        incoming = Incoming("", FUNCTION, called.function, "", {}, encode(called.arguments))
        run = partial(_run_function, called, channel, self._play.recipe.keys.timeout)

        async def answer(exchange: Exchange) -> None:
            if self._refused:  # What the app does about that must not be done for real.
                outgoing = refusal(f"{called.function} is not run after an effect was stopped")
            else:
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


def _listens_for_ever(incoming: Incoming) -> bool:
    """An MCP client asks for such a stream, and goes on without it if the answer is 405."""
    is_mcp = any(name.startswith("mcp-") for name in incoming.headers)
    return is_mcp and incoming.method == "GET" and "last-event-id" not in incoming.headers
