"""Long work says how far it is. Whoever listens may stop it there, by raising."""

from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[[float | None], None] | None] = ContextVar("listener", default=None)


def report(share_done: float | None = None) -> None:
    if listen := listener.get():
        listen(share_done)
