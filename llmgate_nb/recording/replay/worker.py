"""The process in which a `function` app runs, one case at a time.

It reads a line of JSON for each case, and writes a line of JSON for each answer.
"""

import faulthandler
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from traceback import TracebackException
from typing import BinaryIO

import msgspec

from ...cases.case import Case
from ...common.calling import storable
from ...common.errors import LlmgateError, describe_crash
from ...common.jsontext import encode
from ..function_app import function_app
from .attempt import Attempt, Start, hung
from .isolation import Fence, apps_frames, ignore_bytecode_of_projects, note_reads
from .processes import end_own_group

_read: set[str] = set()


def main() -> None:
    # The app may read and print what it likes, so the pipes move out of its way.
    asked, told = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.dup2(2, 1)
    if hasattr(os, "register_at_fork"):  # A child that kept the pipe would hide our death.
        os.register_at_fork(after_in_child=told.close)
    faulthandler.enable(2)
    if hasattr(
        faulthandler, "register"
    ):  # The parent ends an app that hangs, and shows where it was.
        faulthandler.register(signal.SIGTERM, 2, chain=True)
    start = msgspec.json.decode(asked.readline(), type=Start)
    fence = Fence(start.ports)
    ignore_bytecode_of_projects()
    Thread(target=_end_with_parent, args=[os.getppid()], daemon=True).start()
    if start.rehearsal:
        import time_machine

        time_machine.travel(time.time() + start.rehearsal.later_by).start()
        note_reads(start.rehearsal.project, _read)
    with _attempt(told, fence, start.timeout):
        app = function_app(start.function, Path(start.folder), start.returns, start.timeout)
    for line in asked:
        with _attempt(told, fence, start.timeout) as attempt:
            attempt.answer = app(msgspec.json.decode(line, type=Case))
    end_own_group()


def _end_with_parent(parent: int) -> None:
    """If the parent is killed, nobody else would end an app that hangs."""
    while os.getppid() == parent:
        time.sleep(1)
    end_own_group()


@contextmanager
def _attempt(told: BinaryIO, fence: Fence, seconds: float) -> Iterator[Attempt]:
    attempt, end = Attempt(), time.monotonic() + seconds
    try:
        yield attempt
    except (Exception, SystemExit) as error:
        attempt = Attempt(problem=storable(describe_crash(error)), details=_traceback(error))
        if isinstance(error, TimeoutError) and time.monotonic() >= end:
            attempt.problem, attempt.fatal = hung(seconds), True
    if crossing := fence.take_crossing():
        attempt = Attempt(problem=crossing.problem, details=crossing.stack, fatal=True)
    while _read:
        attempt.read.append(_read.pop())
    told.write(encode(attempt) + b"\n")
    told.flush()


def _traceback(error: BaseException) -> list[str]:
    if isinstance(error, LlmgateError):
        if error.__context__ is None:
            return []
        error = error.__context__  # Such as what stopped the import.
    told = TracebackException.from_exception(error)
    link: TracebackException | None = told
    while link:
        link.stack[:] = apps_frames(link.stack)
        link = link.__cause__ or link.__context__
    return "".join(told.format()).encode(errors="backslashreplace").decode().splitlines()


if __name__ == "__main__":
    main()
