"""Inside the worker: the app reaches only our server, and runs the code that is on disk now."""

import contextlib
import os
import socket
import sys
import traceback
from collections.abc import Iterable
from importlib import machinery
from importlib.abc import PathEntryFinder
from pathlib import Path
from traceback import FrameSummary
from types import CodeType
from typing import Any, NamedTuple
from weakref import WeakSet

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname")
_CONNECTIONS = ("socket.connect", "socket.sendto")
_OUR_FILES = (str(Path(__file__).parents[2]), "<frozen ", contextlib.__file__)
_INSTALLED = {"site-packages", "dist-packages", "__pycache__"}


class Crossing(NamedTuple):
    problem: str
    stack: list[str]


class Fence:
    """Refuses other connections, and remembers them, so that swallowing the error hides nothing.

    It sees what goes through Python's sockets. It guards against mistakes, and is no sandbox.
    """

    def __init__(self, ports: Iterable[int]) -> None:
        self._ports = set(ports)
        self._bound: WeakSet[socket.socket] = WeakSet()
        self._own_names = {None, "", "0.0.0.0", "::", socket.gethostname(), *_LOOPBACK}
        self._crossing: Crossing | None = None
        sys.addaudithook(self._audit)

    def take_crossing(self) -> Crossing | None:
        crossing, self._crossing = self._crossing, None
        return crossing

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not event.startswith("socket."):
            return
        if event == "socket.bind" and isinstance(arguments[0], socket.socket):
            self._bound.add(arguments[0])
        elif event in _LOOKUPS:
            host = arguments[0].decode() if isinstance(arguments[0], bytes) else arguments[0]
            if host not in self._own_names:
                self._refuse(host)
        elif event in _CONNECTIONS and not self._allows(address := arguments[1]):
            self._refuse(":".join(map(str, address[:2])) if isinstance(address, tuple) else address)

    def _allows(self, address: Any) -> bool:
        """The app may also talk to itself, as asyncio does on Windows."""
        own = []
        for bound in list(self._bound):
            with contextlib.suppress(OSError):  # It is closed.
                own.append(bound.getsockname())
        if not isinstance(address, tuple):
            return address in own
        ports = self._ports | {name[1] for name in own if isinstance(name, tuple)}
        return address[0] in _LOOPBACK and address[1] in ports

    def _refuse(self, host: str) -> None:
        problem = (
            f"it tried to connect to {host}, which is not one of the recipe's `services`; "
            "have it read that address from a variable, and name the variable there"
        )
        frames = [f for f in apps_frames(traceback.extract_stack()) if _is_project(f.filename)]
        stack = "".join(traceback.format_list(frames)).splitlines()
        self._crossing = self._crossing or Crossing(problem, stack)
        raise PermissionError(f"llmgate-nb: {problem}")


def note_reads(project: str, read: set[str]) -> None:
    """From now on, add to `read` the project's files that are opened for reading."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        is_read = event == "sqlite3.connect" or (event == "open" and not arguments[2] & os.O_WRONLY)
        if is_read and isinstance(arguments[0], str | os.PathLike):
            path = os.path.abspath(arguments[0])  # noqa: PTH100
            if path.startswith(project) and _is_project(path) and not path.startswith(_OUR_FILES):
                read.add(path)

    sys.addaudithook(audit)


def apps_frames(frames: Iterable[FrameSummary]) -> list[FrameSummary]:
    return [frame for frame in frames if not frame.filename.startswith(_OUR_FILES)]


def ignore_bytecode_of_projects() -> None:
    """Python trusts its cached bytecode after an edit of the same size within the same second."""
    finder = machinery.FileFinder.path_hook(
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (_FromSource, machinery.SOURCE_SUFFIXES),
    )

    def hook(path: str) -> PathEntryFinder:
        if not _is_project(path):
            raise ImportError  # The usual hook then takes it.
        return finder(path)

    sys.path_hooks.insert(0, hook)
    sys.path_importer_cache.clear()


def _is_project(path: str) -> bool:
    standard = Path(traceback.__file__).parent
    return _INSTALLED.isdisjoint(Path(path).parts) and not Path(path).is_relative_to(standard)


class _FromSource(machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)
