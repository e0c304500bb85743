"""Start the app apart from this process, pointed at our server, and ask it one case at a time."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Protocol

import msgspec

from ...cases.case import Case
from ...common import modules
from ...common.jsontext import encode
from .. import apps
from ..apps import CommandFailed, Unusable
from ..recipe import Recipe
from ..rows import describe_crash, usable_answer
from .attempt import Attempt, Start, hung

_MOST_LINES = 60


class Launched(Protocol):
    def start(self) -> Attempt: ...
    def ask(self, case: Case) -> Attempt: ...
    def stop(self) -> None: ...


class Command:
    """A new process for each case."""

    def __init__(self, recipe: Recipe, environment: Mapping[str, str]) -> None:
        self._app = apps.command(recipe, environment)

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
        pass


class Worker:
    """One process for many cases, since importing an SDK takes a second. See worker.py."""

    def __init__(self, recipe: Recipe, environment: Mapping[str, str], start: Start) -> None:
        self._start, self._timeout = start, recipe.keys.timeout
        self._printed = TemporaryFile("a+b")  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._printed,
            cwd=_working_folder(recipe),
            env={"PYTHONUTF8": "1", **environment, **_search_path(environment)},
        )

    def start(self) -> Attempt:
        return self._tell(self._start)

    def ask(self, case: Case) -> Attempt:
        return self._tell(msgspec.structs.replace(case, id=str(case.id)))

    def stop(self) -> None:
        """Any thread may call this, more than once."""
        self._process.kill()
        self._process.wait()
        for file in (self._process.stdin, self._process.stdout, self._printed):
            with suppress(OSError):
                file.close()  # type: ignore[union-attr]

    def _tell(self, message: Start | Case) -> Attempt:
        assert self._process.stdin and self._process.stdout
        before = os.fstat(self._printed.fileno()).st_size
        with suppress(BrokenPipeError):
            self._process.stdin.write(encode(message) + b"\n")
            self._process.stdin.flush()
        if (line := self._process.stdout.readline()).endswith(b"\n"):
            return msgspec.json.decode(line, type=Attempt)
        status = self._process.wait()
        self._printed.seek(before)
        return _death(status, self._printed.read().decode(errors="replace"), self._timeout)


def _death(status: int, printed: str, timeout: float) -> Attempt:
    """faulthandler starts its report with "Timeout (" or "Fatal Python error"."""
    lines = printed.splitlines()
    reports = [n for n, line in enumerate(lines) if line.startswith(("Timeout (", "Fatal Python"))]
    details = lines[reports[-1] :][:_MOST_LINES] if reports else lines[-_MOST_LINES:]
    if reports and details[0].startswith("Timeout"):
        problem = hung(timeout)
    elif status < 0:
        problem = f"its process was ended by a signal: {signal.strsignal(-status)}"
    else:
        problem = f"its process ended with status {status}"
    return Attempt(problem=problem, details=details, fatal=True)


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
