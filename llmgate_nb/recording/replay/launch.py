"""Start the app apart from this process, pointed at our server, and ask it one case at a time."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryFile
from threading import Thread
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace

from ...cases.case import Case
from ...common import modules
from ...common.errors import LlmgateError, describe_crash
from ...common.jsontext import encode
from .. import apps
from ..apps import CommandFailed, Unusable
from ..recipe import Recipe
from ..rows import usable_answer
from .attempt import Attempt, Rehearsal, Start, hung
from .processes import end_group, start_group

_MOST_LINES = 60
_LEAST_TIME_TO_IMPORT = 60
_GRACE = 1  # An async app is cancelled at its limit, which gives a better traceback.


class Launched(Protocol):
    def start(self) -> Attempt: ...
    def ask(self, case: Case) -> Attempt: ...
    def stop(self) -> None: ...


class Command:
    """A new process for each case."""

    def __init__(self, recipe: Recipe, environment: Mapping[str, str]) -> None:
        self._app = apps.command(recipe, environment, self._run)
        self._running: subprocess.Popen[bytes] | None = None

    def start(self) -> Attempt:
        return Attempt()

    def ask(self, case: Case) -> Attempt:
        try:
            return Attempt(answer=usable_answer(self._app(case)))
        except CommandFailed as error:
            details = error.stderr.splitlines()[-_MOST_LINES:]
            return Attempt(problem=str(error), details=details, fatal=error.hung)
        except Exception as error:
            return Attempt(problem=describe_crash(error), fatal=isinstance(error, Unusable))

    def stop(self) -> None:
        if process := self._running:
            end_group(process)

    def _run(
        self, line: Any, *, input: bytes, timeout: float, **options: Any
    ) -> "subprocess.CompletedProcess[bytes]":
        """As subprocess.run, but the programs that a shell has started end too."""
        with start_group(line, stdin=subprocess.PIPE, **options) as process:
            self._running = process
            try:
                printed = process.communicate(input, timeout)
            finally:
                self._running = None
                end_group(process)
        return subprocess.CompletedProcess(line, process.returncode, *printed)


class Worker:
    """One process for many cases, since importing an SDK takes a second. See worker.py."""

    def __init__(
        self,
        recipe: Recipe,
        environment: Mapping[str, str],
        ports: list[int],
        rehearsal: Rehearsal | None,
    ) -> None:
        keys, folder = recipe.keys, str(recipe.folder.absolute())
        self._start = Start(
            str(keys.function), folder, keys.returns, keys.timeout, ports, rehearsal
        )
        self._printed = TemporaryFile("a+b")  # noqa: SIM115
        self._process = start_group(
            [sys.executable, "-P", "-m", f"{__package__}.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._printed,
            cwd=_working_folder(recipe),
            env={"PYTHONUTF8": "1", **environment, **_search_path(environment)},
        )
        self._lines: SimpleQueue[bytes] = SimpleQueue()
        Thread(target=self._read, daemon=True).start()

    def start(self) -> Attempt:
        return self._tell(self._start, max(self._start.timeout, _LEAST_TIME_TO_IMPORT))

    def ask(self, case: Case) -> Attempt:
        attempt = self._tell(replace(case, id=str(case.id)), self._start.timeout)
        try:
            if attempt.answer is not None:
                attempt.answer = usable_answer(attempt.answer)
        except LlmgateError as error:
            return Attempt(problem=str(error))
        return attempt

    def stop(self) -> None:
        """Any thread may call this, more than once."""
        assert self._process.stdin
        end_group(self._process)
        for file in (self._process.stdin, self._printed):
            with suppress(OSError):
                file.close()

    def _read(self) -> None:
        """In a thread, since not every system can wait for a pipe with a time limit."""
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(b"")

    def _tell(self, message: Start | Case, seconds: float) -> Attempt:
        assert self._process.stdin
        before = os.fstat(self._printed.fileno()).st_size
        with suppress(BrokenPipeError):
            self._process.stdin.write(encode(message) + b"\n")
            self._process.stdin.flush()
        try:
            if (line := self._lines.get(timeout=seconds + _GRACE)).endswith(b"\n"):
                return msgspec.json.decode(line, type=Attempt)
            problem = _death(self._process.wait())
        except Empty:
            problem = hung(seconds)
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_GRACE)
        self._printed.seek(before)
        printed = self._printed.read().decode(errors="replace").splitlines()
        ours = str(Path(__file__).parents[2])
        details = [line for line in printed if ours not in line][-_MOST_LINES:]
        return Attempt(problem=problem, details=details, fatal=True)


def _death(status: int) -> str:
    if status < 0:
        return f"its process was ended by a signal: {signal.strsignal(-status)}"
    return f"its process ended with status {status}"


def _working_folder(recipe: Recipe) -> Path:
    """The same wherever the gate is run from, so that the app's relative paths mean the same."""
    found = modules.find(str(recipe.keys.function), recipe.folder)
    if found is None:
        return recipe.folder
    return found[0].parent if found[0].name == "src" else found[0]


def _search_path(environment: Mapping[str, str]) -> dict[str, str]:
    """PYTHONPATH may be relative to the folder that we run in."""
    entries = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    return {"PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in entries)}
