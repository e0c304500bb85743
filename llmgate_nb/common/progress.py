"""Long work says how far it is. Whoever listens may stop it there, by raising."""

from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[[float | None], None] | None] = ContextVar("listener", default=None)


def report(share_done: float | None = None) -> None:
    if listen := listener.get():
        listen(share_done)


def announce(line: str) -> None:
    """Print what is about to happen. A listener has its own screen, and the cell is not ours."""
    if listener.get() is None:
        print(line, flush=True)
