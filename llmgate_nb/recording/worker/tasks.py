"""Name each task and thread of a case, so that it has the same name in every run.

The name says who started it, and how many like it they had started before. So the second of
three parallel calls is the second, whichever of them gets going first.
"""

import asyncio
import inspect
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import wraps
from itertools import count
from types import CodeType
from typing import Any, NamedTuple
from zlib import crc32

from .importing import Importer, is_users
from .shared_numbers import shared_numbers


class Task(NamedTuple):
    case: object
    place: str = ""  # Such as .2.1, for the first that the second started.
    names: str = ""  # The functions that run in it and above it. An edit may change them.


class _Case:
    """What is counted anew for each case."""

    def __init__(self) -> None:
        self.top, self.counters = Task(self), dict[object, Iterator[int]]()


_case = _Case()
_in_context: ContextVar[Task | None] = ContextVar("task", default=None)
# LangChain gives a pool's work the context of its caller, so a thread's own mark comes first.
_in_thread = threading.local()
_have_sent: set[tuple[str, str]] = set()


def begin_a_case() -> None:
    global _case
    _case = _Case()


def current_task() -> Task:
    task = getattr(_in_thread, "task", None) or _in_context.get()
    return task if task and task.case is _case else _case.top


def next_number(*key: object) -> int:
    """From 1 for each key, in this case."""
    return next(_case.counters.setdefault(key, count(1)))


def sender(task: Task) -> int:
    """Its place in the upper half, and its names in the lower. See replay/senders.py."""
    return (crc32(task.place.encode()) >> 1) << 32 | crc32(f"={task.names}".encode())


def follow_tasks() -> None:
    create, submit = asyncio.BaseEventLoop.create_task, ThreadPoolExecutor.submit
    start = threading.Thread.start

    def create_task(loop: Any, coroutine: Any, *, context: Any = None, **keywords: Any) -> Any:
        context = copy_context() if context is None else context
        with suppress(RuntimeError):  # The context is in use, so it has a task already.
            context.run(_in_context.set, _started(coroutine))
        _in_thread.task = None  # From here on, this thread's tasks tell.
        return create(loop, coroutine, context=context, **keywords)

    def submit_work(pool: Any, work: Any, /, *arguments: Any, **keywords: Any) -> Future[Any]:
        return submit(pool, _as(_started(work), work), *arguments, **keywords)

    def start_thread(thread: threading.Thread) -> None:
        # A library's thread takes its work from a queue, for whichever task asks.
        frame = inspect.currentframe()
        while frame and frame.f_code.co_name == start_thread.__name__:
            frame = frame.f_back
        if frame and is_users(frame.f_code.co_filename):
            thread.run = _as(_started(thread), thread.run)  # type: ignore[method-assign]
        start(thread)

    asyncio.BaseEventLoop.create_task = create_task  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submit_work  # type: ignore[method-assign]
    threading.Thread.start = start_thread  # type: ignore[method-assign, assignment]


def mark_requests(path: str, importer: Importer) -> None:
    """Tell our server, for each of the app's ports, which task has last sent through it."""
    senders = shared_numbers(path)

    def marking(send: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(send)
        def marked(self: socket.socket, *arguments: Any, **keywords: Any) -> Any:
            if self.family == socket.AF_INET:
                senders[self.getsockname()[1]] = sender(current_task())
                frame = inspect.currentframe()
                while frame := frame and frame.f_back:
                    _have_sent.add((frame.f_code.co_filename, frame.f_code.co_qualname))
            return send(self, *arguments, **keywords)

        return marked

    for name in filter(dir(socket.socket).__contains__, ("send", "sendall", "sendmsg")):
        setattr(socket.socket, name, marking(getattr(socket.socket, name)))
    importer.after("ssl", lambda ssl: setattr(ssl.SSLSocket, "send", marking(ssl.SSLSocket.send)))


def has_sent_a_request(code: CodeType) -> bool:
    """By itself, or through the functions that it calls."""
    return (code.co_filename, code.co_qualname) in _have_sent


def _started(work: object) -> Task:
    """Counted by name, since a client starts tasks of its own only if it has no open connection."""
    parent, name = current_task(), getattr(work, "__qualname__", "")
    number = next_number(parent.place, parent.names, name)
    return Task(_case, f"{parent.place}.{number}", f"{parent.names} {name}")


def _as(task: Task, work: Callable[..., Any]) -> Callable[..., Any]:
    def run(*arguments: Any, **keywords: Any) -> Any:
        _in_thread.task = task
        _in_context.set(task)
        return work(*arguments, **keywords)

    return run
