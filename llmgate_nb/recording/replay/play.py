"""Run the app on cases, with our server between it and its services.

Each lane has its own ports and runs one case at a time, so every request has one case.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from queue import Empty, SimpleQueue
from threading import Event
from typing import NamedTuple
from urllib.parse import urlsplit

from ...cases.case import Case
from ..recipe import Recipe, ReplayKeys
from ..rows import seen_by_app
from .attempt import Attempt
from .calls import STARTUP, Call, Incoming, Outgoing, Request
from .credentials import Scrubber, app_environment
from .exchange import Exchange, Forward
from .ignoring import Ignoring
from .launch import Command, Launched, Worker
from .server import HOST, Server, serving


class Played(NamedTuple):
    """What happened on one case. The app's start-up is a case whose id is STARTUP."""

    case: Case
    attempt: Attempt
    calls: list[Call]
    forwarded: int  # How many of those are new.
    missed: list[Request]  # Requests that had no stored reply, and went no further.
    unused: list[Call]  # Stored calls that the app did not make.


def replay_keys(recipe: Recipe) -> ReplayKeys:
    assert recipe.keys.replay is not None
    return recipe.keys.replay


class Play:
    """One run of the app. Without `forward` it has no keys, and gets only stored replies."""

    def __init__(
        self,
        recipe: Recipe,
        stored: Iterable[Call],
        *,
        forward: Forward | None = None,
        later_by: float = 0,
    ) -> None:
        self.recipe, self.forward, self.later_by = recipe, forward, later_by
        keys = replay_keys(recipe)
        self.ignoring = Ignoring(keys.ignore)
        self.environment = app_environment(keys, with_keys=forward is not None)
        self.scrubber = Scrubber(keys, self.environment)
        self.stored: defaultdict[str, list[Call]] = defaultdict(list)
        for call in stored:
            self.stored[call.case].append(call)

    def run(
        self, cases: Sequence[Case], lanes: int, go_on: Callable[[Played], bool]
    ) -> list[Played]:
        """Start-up, and then the cases in their order. It ends early once `go_on` says no."""
        waiting: SimpleQueue[Case] = SimpleQueue()
        for case in cases:
            waiting.put(case)
        played: dict[str, Played] = {}
        stop, widen = Event(), Event()

        def work(lane: _Lane) -> None:
            while not stop.is_set():
                try:
                    case = waiting.get_nowait()
                except Empty:
                    break
                for each in lane.play(case):
                    # Of several start-ups, the first counts, unless a later one fails.
                    if each.case.id not in played or each.attempt.problem or each.missed:
                        played[each.case.id] = each
                    if not go_on(each) or (each.case.id == STARTUP and each.attempt.problem):
                        stop.set()
                # An app that keeps a cache asks more of its services with each further process.
                if not (self.forward and self.recipe.keys.function) or played[case.id].forwarded:
                    widen.set()
            widen.set()

        with serving() as server, ThreadPoolExecutor(lanes) as pool:
            all_lanes = [_Lane(self, server) for _ in range(min(lanes, len(cases)))]
            try:
                # The first goes alone, so that a missing key or a broken import is met only once.
                tasks = [pool.submit(work, all_lanes[0])]
                tasks[0].add_done_callback(lambda _: widen.set())
                widen.wait()
                tasks += [pool.submit(work, lane) for lane in all_lanes[1:]]
                for task in wait(tasks, return_when=FIRST_EXCEPTION).done:
                    task.result()
            finally:
                stop.set()
                for lane in all_lanes:
                    lane.close()
        order = [STARTUP, *(case.id for case in cases)]
        return [played[name] for name in order if name in played]


class _Lane:
    def __init__(self, play: Play, server: Server) -> None:
        self._play, self._server = play, server
        self._exchange = Exchange(STARTUP, [], play.ignoring, None)
        self._ports = server.listen(replay_keys(play.recipe).services, self._answer)
        self._app: Launched | None = None

    def play(self, case: Case) -> list[Played]:
        """The case, after the app's start-up if that is still to come."""
        played = []
        if self._app is None:
            self._app = self._launch()
            played.append(self._once(Case(id=STARTUP), self._app.start))
            if played[0].attempt.problem:
                return [*played, Played(case, played[0].attempt, [], 0, [], [])]
        app = self._app
        played.append(self._with_retries(case, lambda: app.ask(seen_by_app(case))))
        if played[-1].attempt.fatal:
            self.close()
        return played

    def close(self) -> None:
        app, self._app = self._app, None
        if app:
            app.stop()

    def _launch(self) -> Launched:
        recipe = self._play.recipe
        environment = self._play.environment | {
            service: f"http://{HOST}:{self._ports[service]}{urlsplit(address).path}"
            for service, address in replay_keys(recipe).services.items()
        }
        if recipe.keys.command:
            return Command(recipe, environment)
        return Worker(recipe, environment, [*self._ports.values()], self._play.later_by)

    def _with_retries(self, case: Case, run: Callable[[], Attempt]) -> Played:
        """Only a service's failure is worth another try. With the same replies, a crash comes again."""
        played = self._once(case, run)
        for _ in range(self._play.recipe.keys.retries):
            if played.attempt.fatal or not self._exchange.failures:
                break
            again = self._once(case, run)
            played = again._replace(forwarded=played.forwarded + again.forwarded)
        return played

    def _once(self, case: Case, run: Callable[[], Attempt]) -> Played:
        play = self._play
        exchange = Exchange(case.id, play.stored[case.id], play.ignoring, play.forward)
        self._exchange = exchange
        attempt = run()
        self._server.settle()
        if exchange.failures and not attempt.fatal:  # An apology in its place is not its answer.
            attempt = Attempt(problem=next(iter(exchange.failures.values())))
        calls, unused = exchange.used(), exchange.unused()
        if exchange.forwarded:  # For another try, or another lane's start-up.
            play.stored[case.id] = calls + unused
        return Played(case, attempt, calls, exchange.forwarded, exchange.missed, unused)

    async def _answer(self, incoming: Incoming, is_awaited: Callable[[], bool]) -> Outgoing:
        request = self._play.scrubber.request(incoming)
        return await self._exchange.answer(incoming, request, is_awaited)
