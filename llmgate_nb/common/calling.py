"""Calling the user's functions, sync or async, from any thread.

A client or a semaphore is bound to the event loop that first used it. So all calls share one loop:
in a notebook the notebook's own, and elsewhere one that we keep on a background thread.
"""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Collection, Coroutine
from concurrent import futures
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

_STARTING = threading.Lock()
_BACKGROUND: list[asyncio.AbstractEventLoop] = []
_WORKER = threading.local()
_TICK = 0.01  # Seconds between two looks at whether the workers are done.


def finished(result: Any, seconds: float | None = None) -> Any:
    """What a call returned, awaited if it must be."""
    if not inspect.isawaitable(result):
        return result
    coroutine, caller = _awaited(result, seconds), getattr(_WORKER, "caller", None)
    if caller:
        value, timeout = caller.submit(coroutine).result()
    else:
        value, timeout = asyncio.run_coroutine_threadsafe(coroutine, _background()).result()
    if timeout:
        raise timeout
    return value


async def _awaited(
    result: Awaitable[Any], seconds: float | None
) -> tuple[Any, TimeoutError | None]:
    try:
        async with asyncio.timeout(seconds):
            return await result, None
    except TimeoutError as error:  # Raised across threads, it would lose where the function waited.
        return None, error
    except SystemExit as error:  # It would stop the loop.
        raise RuntimeError(f"the function called sys.exit({error})") from None


def _background() -> asyncio.AbstractEventLoop:
    with _STARTING:
        if not _BACKGROUND:
            _BACKGROUND.append(asyncio.new_event_loop())
            threading.Thread(target=_BACKGROUND[0].run_forever, daemon=True).start()
    return _BACKGROUND[0]


class CallersLoop:
    """Lends the running loop of this thread, if it has one, to worker threads that it waits for.

    A plain call from a cell blocks the notebook's loop. nest_asyncio2, which comes with the
    kernel, lets it run meanwhile. It patches asyncio, so it is used only once a call needs it.
    """

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        with suppress(RuntimeError):
            loop = asyncio.get_running_loop()
            if isinstance(loop, asyncio.BaseEventLoop) and find_spec("nest_asyncio2"):
                self._loop = loop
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
        import nest_asyncio2

        nest_asyncio2.apply(self._loop)
        end = self._loop.time() + seconds
        while not (is_done := all(task.done() for task in tasks)) and self._loop.time() < end:
            self._loop.run_until_complete(asyncio.sleep(_TICK))
        return is_done

    def close(self) -> None:
        """The loop is blocked again from here on, so no worker may go on waiting for it."""
        self._closed = True
        for future in self._submitted:
            future.cancel()
