"""Inside a check, opening a connection, starting a process or ending this one is an error.

This guards against mistakes. It is no sandbox.
"""

import os
import sys
from contextvars import ContextVar
from functools import cache
from typing import NoReturn

from .errors import LlmgateError

CONNECT, START = "open a connection", "start a process"
_FORBIDDEN = {
    **{f"socket.{n}": CONNECT for n in ("connect", "sendto", "getaddrinfo", "gethostbyname")},
    **{f"os.{n}": START for n in ("system", "exec", "fork", "forkpty", "spawn", "posix_spawn")},
    "subprocess.Popen": START,
}

# While checks run, this holds a list of their attempts, so that swallowing the error hides nothing.
attempts: ContextVar[list[str] | None] = ContextVar("attempts", default=None)
allowed: ContextVar[str | None] = ContextVar("allowed", default=None)


@cache
def install() -> None:
    sys.addaudithook(_watch)
    leave = os._exit

    def guarded_exit(status: int) -> NoReturn:
        refuse("end the process")
        leave(status)

    # It raises no audit event, and with status 0 it would be a green build.
    os._exit = guarded_exit


def refuse(act: str) -> None:
    """Raises if a check is running."""
    if (made := attempts.get()) is not None and act != allowed.get():
        made.append(f"a check may not {act}")
        raise LlmgateError(made[-1])


def _watch(event: str, _: object) -> None:
    if event in _FORBIDDEN:
        refuse(_FORBIDDEN[event])
