"""Long work says how far it is. Whoever listens may stop it there, by raising."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

listener: ContextVar[Callable[[float | None], None] | None] = ContextVar("listener", default=None)


def report(share_done: float | None = None) -> None:
    if listen := listener.get():
        listen(share_done)


def announce(line: str) -> None:
    """Print what is about to happen. A listener has its own screen, and the cell is not ours."""
    if listener.get() is None:
        print(line, flush=True)


@contextmanager
def part(start: float, end: float) -> Iterator[None]:
    """Within it, the work's own shares from 0 to 1 stand for those from `start` to `end`."""
    listen = listener.get()

    def scaled(share: float | None) -> None:
        if listen:
            listen(None if share is None else start + share * (end - start))

    report(start)
    token = listener.set(scaled)
    try:
        yield
    finally:
        listener.reset(token)
