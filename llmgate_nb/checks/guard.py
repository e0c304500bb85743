"""Inside a check, opening a connection or starting a process is an error.

This guards against mistakes. It is no sandbox.
"""

import sys
from contextvars import ContextVar
from functools import cache

from ..common.errors import LlmgateError

_FORBIDDEN = dict.fromkeys(
    ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"),
    "open a connection",
) | dict.fromkeys(
    (
        "subprocess.Popen",
        "os.system",
        "os.exec",
        "os.fork",
        "os.forkpty",
        "os.spawn",
        "os.posix_spawn",
    ),
    "start a process",
)

# While checks run, this holds a list of their attempts, so that swallowing the error hides nothing.
attempts: ContextVar[list[str] | None] = ContextVar("attempts", default=None)


@cache
def install() -> None:
    sys.addaudithook(_watch)


def _watch(event: str, _: object) -> None:
    if event in _FORBIDDEN and (made := attempts.get()) is not None:
        made.append(f"a check may not {_FORBIDDEN[event]}")
        raise LlmgateError(made[-1])
