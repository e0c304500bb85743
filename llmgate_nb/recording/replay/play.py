"""Run the app on cases, with our server between it and its services.

A lane has its own ports and runs one case at a time, so every request has one case.
"""

import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from threading import Event
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from ...cases.case import Case
from ..recipe import Recipe
from ..rows import seen_by_app
from .attempt import Attempt, Rehearsal
from .calls import STARTUP, Call, Incoming, Outgoing, Request, is_embedding
from .credentials import Scrubber
from .environment import app_environment, replay_keys, stand_ins, users_variables
from .exchange import Exchange, Forward
from .ignoring import Ignoring
from .launch import Command, Launched, Worker
from .server import HOST, Server, serving


class Played(NamedTuple):
    """What happened on one case. The app's start-up is a case whose id is STARTUP."""

    case: Case
    attempt: Attempt
    calls: list[Call] = []
    forwarded: int = 0  # How many of those are new.
    missed: list[Request] = []  # Requests that had no stored reply, and went no further.
    unused: list[Call] = []  # Stored calls that the app did not make.


class Run(NamedTuple):
    startup: Played
    cases: list[Played]  # In the order of the inputs. A run that ended early lacks some.

    @property
    def steps(self) -> list[Played]:
        return [self.startup, *self.cases]


class Play:
    """One run of the app. Without `forward` it has no keys, and gets only stored replies."""

    def __init__(
        self,
        recipe: Recipe,
        stored: Iterable[Call],
        *,
        forward: Forward | None = None,
        rehearsal: Rehearsal | None = None,
        variables: Mapping[str, str] = {},
    ) -> None:
        self.recipe, self.forward, self.rehearsal = recipe, forward, rehearsal
        self.ignoring = Ignoring(replay_keys(recipe).ignore)
        self.environment = app_environment(recipe, with_keys=forward is not None) | dict(variables)
        self.scrubber = Scrubber(stand_ins(recipe, users_variables(recipe)))
        self.stored: defaultdict[str, list[Call]] = defaultdict(list)
        self.embeddings: dict[bytes, Call] = {}
        for call in stored:
            self.stored[call.case].append(call)
            if is_embedding(call.request) and call.status == 200:
                self.embeddings.setdefault(self.ignoring.key(call.request), call)
        self._waiting: deque[Case] = deque()
        self._played: dict[str, Played] = {}
        self._stop, self._more_lanes = Event(), Event()

    def run(self, cases: Sequence[Case], lanes: int, go_on: Callable[[Played], bool]) -> Run:
        """It ends early once `go_on` says no, or if the app cannot start."""
        self._waiting.extend(cases)
        with serving() as server, ThreadPoolExecutor(lanes) as pool:
            first, *others = (_Lane(self, server) for _ in range(min(lanes, len(cases))))
            try:
                # The first goes alone, so that a missing key or a broken import is met only once.
                tasks = [pool.submit(self._work, first, go_on)]
                tasks[0].add_done_callback(lambda _: self._more_lanes.set())
                self._more_lanes.wait()
                tasks += [pool.submit(self._work, lane, go_on) for lane in others]
                for task in wait(tasks, return_when=FIRST_EXCEPTION).done:
                    task.result()
            except KeyboardInterrupt:
                if self.forward:
                    print("\nStopping once the calls in flight are kept.", file=sys.stderr)
                raise
            finally:
                self._stop.set()
                for lane in (first, *others):
                    lane.close()
        played = self._played
        return Run(played[STARTUP], [played[case.id] for case in cases if case.id in played])

    def _work(self, lane: "_Lane", go_on: Callable[[Played], bool]) -> None:
        while case := self._next_case():
            if startup := lane.start():
                if STARTUP not in self._played or startup.attempt.problem or startup.missed:
                    self._played[STARTUP] = startup
                if not go_on(startup) or startup.attempt.problem:
                    return self._stop.set()
            self._played[case.id] = played = lane.play(case)
            if not go_on(played):
                return self._stop.set()
            # Stored replies come at once, so one process records them as quickly as several.
            if played.forwarded or self.forward is None or self.recipe.keys.command:
                self._more_lanes.set()

    def _next_case(self) -> Case | None:
        with suppress(IndexError):
            return None if self._stop.is_set() else self._waiting.popleft()
        return None


class _Lane:
    def __init__(self, play: Play, server: Server) -> None:
        self._play, self._server = play, server
        self._exchange = Exchange(Case(id=STARTUP), [], {}, play.ignoring, None)
        self._ports = server.listen(replay_keys(play.recipe).services, self._answer)
        self._app: Launched | None = None

    def start(self) -> Played | None:
        """None if the app is running already."""
        if self._app:
            return None
        play = self._play
        environment = play.environment | {
            service: f"http://{HOST}:{self._ports[service]}{urlsplit(address).path}"
            for service, address in replay_keys(play.recipe).services.items()
        }
        if play.recipe.keys.command:
            self._app = Command(play.recipe, environment)
        else:
            self._app = Worker(play.recipe, environment, [*self._ports.values()], play.rehearsal)
        return self._once(Case(id=STARTUP), self._app.start)

    def play(self, case: Case) -> Played:
        """Only a service's failure is worth another try. With the same replies, a crash comes again."""
        app, forwarded = self._app, 0
        assert app is not None
        for _ in range(1 + self._play.recipe.keys.retries):
            played = self._once(case, lambda: app.ask(seen_by_app(case)))
            forwarded += played.forwarded
            if played.attempt.fatal or not self._exchange.failures:
                break
        if played.attempt.fatal:
            self.close()
        return played._replace(forwarded=forwarded)

    def close(self) -> None:
        app, self._app = self._app, None
        if app:
            app.stop()

    def _once(self, case: Case, run: Callable[[], Attempt]) -> Played:
        play = self._play
        stored = play.stored[case.id]
        self._exchange = exchange = Exchange(
            case, stored, play.embeddings, play.ignoring, play.forward
        )
        attempt = run()
        self._server.settle()
        if exchange.failures and not attempt.fatal:  # An apology in its place is not its answer.
            attempt = Attempt(problem=next(iter(exchange.failures.values())))
        if attempt.problem:
            details = list(map(play.scrubber.text, attempt.details))
            attempt = replace(attempt, problem=play.scrubber.text(attempt.problem), details=details)
        calls, unused = exchange.used(), exchange.unused()
        if exchange.forwarded:  # For another try, or another lane's start-up.
            play.stored[case.id] = calls + unused
        return Played(case, attempt, calls, exchange.forwarded, exchange.missed, unused)

    async def _answer(self, incoming: Incoming, is_awaited: Callable[[], bool]) -> Outgoing:
        request = self._play.scrubber.request(incoming)
        return await self._exchange.answer(incoming, request, is_awaited)
