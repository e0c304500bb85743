"""Inside a check, opening a connection, starting a process or ending this one is an error.

This guards against mistakes. It is no sandbox.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import Any, NoReturn

from .errors import LlmgateError

CONNECT, START, END = "open a connection", "start a process", "end the process"
_FORBIDDEN = {
    **{f"socket.{n}": CONNECT for n in ("connect", "sendto", "getaddrinfo", "gethostbyname")},
    **{f"os.{n}": START for n in ("system", "exec", "fork", "forkpty", "spawn", "posix_spawn")},
    "subprocess.Popen": START,
}

_real_exit = os._exit


class _Watch:
    """One run of the user's code."""

    def __init__(self, allowed: str | None) -> None:
        self.allowed = allowed
        self.process = os.getpid()
        self.attempts: list[str] = []

    def refuse(self, act: str) -> NoReturn:
        self.attempts.append(f"a check may not {act}")
        raise LlmgateError(self.attempts[-1])


_current: ContextVar[_Watch | None] = ContextVar("watch", default=None)
# Threads share `os._exit`, so the first watch replaces it and the last one puts it back.
_running: list[_Watch] = []
_exit_before = os._exit
_lock = Lock()


@contextmanager
def watching(allowed: str | None = None) -> Iterator[list[str]]:
    """Gives a list of the code's attempts, so that swallowing the error hides nothing."""
    global _exit_before
    watch = _Watch(allowed)
    with _lock:
        _add_audit_hook()
        if not _running:
            # It raises no audit event, and with status 0 it would be a green build.
            _exit_before, os._exit = os._exit, _guarded_exit
        _running.append(watch)
    token = _current.set(watch)
    try:
        yield watch.attempts
    finally:
        _current.reset(token)
        with _lock:
            _running.remove(watch)
            if not _running:
                os._exit = _exit_before


def guard_imported_exit(namespace: dict[str, Any]) -> None:
    """For a module that ran `from os import _exit` unwatched. Outside a check, it still exits."""
    namespace.update({name: _guarded_exit for name, v in [*namespace.items()] if v is _real_exit})


def refuse(act: str) -> None:
    """Raises if a check is running."""
    if (watch := _current.get()) and act != watch.allowed:
        watch.refuse(act)


def _guarded_exit(status: int) -> NoReturn:
    refuse(END)
    # A thread that a check started has no watch. Any other status is red, so a watchdog may use it.
    for watch in _running.copy():
        if status == 0 and watch.process == os.getpid():
            watch.refuse(END)
    _real_exit(status)


@cache
def _add_audit_hook() -> None:
    """Python cannot remove it again. Outside a check it does nothing."""

    def audit(event: str, _: object) -> None:
        if event in _FORBIDDEN:
            refuse(_FORBIDDEN[event])

    sys.addaudithook(audit)
