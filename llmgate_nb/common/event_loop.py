"""The event loop on which the user's async functions run.

A client or a semaphore is bound to the loop that first used it. So all calls share one loop: in a
notebook the notebook's own, and elsewhere one that we keep on a background thread.
"""

# asyncio has no public way to run a loop from within itself; see CallersLoop.
# ruff: noqa: SLF001

import asyncio
import signal
import threading
from collections.abc import Collection, Coroutine, Iterator
from concurrent import futures
from contextlib import contextmanager
from typing import Any

_STARTING = threading.Lock()
_BACKGROUND: list[asyncio.AbstractEventLoop] = []
_WORKER = threading.local()
_TICK = 0.01  # Seconds between two looks at whether the workers are done.


def run(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """Run a coroutine from a worker thread, and return its result."""
    caller: CallersLoop | None = getattr(_WORKER, "caller", None)
    if caller is None:
        return asyncio.run_coroutine_threadsafe(coroutine, _background()).result()
    return caller.submit(coroutine).result()


def _background() -> asyncio.AbstractEventLoop:
    with _STARTING:
        if not _BACKGROUND:
            _BACKGROUND.append(asyncio.new_event_loop())
            threading.Thread(target=_BACKGROUND[0].run_forever, daemon=True).start()
    return _BACKGROUND[0]


class CallersLoop:
    """Lends the running loop of this thread, if it has one, to worker threads that it waits for.

    A plain call from a notebook's cell blocks the notebook's loop, so `wait` has to turn that loop
    by hand. asyncio has no public way to do so, and nest_asyncio, which patches asyncio for good,
    would also start the cells that are queued behind this one.
    """

    def __init__(self) -> None:
        loop: Any = asyncio._get_running_loop()
        self._loop = loop if isinstance(loop, asyncio.BaseEventLoop) else None
        self._submitted: list[futures.Future[Any]] = []
        self._closed = False

    def adopt(self) -> None:
        """Call this first in each worker thread."""
        _WORKER.caller = self if self._loop else None

    def submit(self, coroutine: Coroutine[Any, Any, Any]) -> "futures.Future[Any]":
        assert self._loop is not None
        self._submitted.append(future := asyncio.run_coroutine_threadsafe(coroutine, self._loop))
        if self._closed:
            future.cancel()
        return future

    def wait(self, tasks: Collection["futures.Future[Any]"], seconds: float) -> bool:
        """Wait for the workers' tasks for up to `seconds`. Returns whether all are done."""
        if not (self._loop and self._submitted):
            return not futures.wait(tasks, timeout=seconds).not_done
        end = self._loop.time() + seconds
        while not all(task.done() for task in tasks):
            if self._loop.time() > end:
                return False
            with _interrupt_deferred():
                _turn_once(self._loop)
        return True

    def close(self) -> None:
        """Nobody turns the loop from here on, so no worker may go on waiting for it."""
        self._closed = True
        for future in self._submitted:
            future.cancel()


@contextmanager
def _interrupt_deferred() -> Iterator[None]:
    """An interrupt that landed in one of the kernel's own callbacks would lose queued cells."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received = []
    usual = signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if received:
        signal.raise_signal(signal.SIGINT)


def _turn_once(loop: Any) -> None:
    """One round of a loop that is itself in the middle of a round, further up our stack."""
    outer_round = len(loop._ready)
    # Jupyter runs all cells in one context, which the running cell holds. The others must wait.
    held_back = [handle for handle in loop._ready if _is_entered(handle._context)]
    for handle in held_back:
        loop._ready.remove(handle)
    alarm = loop.call_later(_TICK, int)
    if task := asyncio.current_task():
        asyncio._leave_task(loop, task)
    try:
        loop._run_once()
    finally:
        if task:
            asyncio._enter_task(loop, task)
        alarm.cancel()
        loop._ready.extendleft(reversed(held_back))
        # The outer round has counted its callbacks, and will take that many from the queue.
        for _ in range(outer_round - len(loop._ready)):
            loop.call_soon(int)


def _is_entered(context: Any) -> bool:
    try:
        context.run(int)
    except RuntimeError:
        return True
    return False
