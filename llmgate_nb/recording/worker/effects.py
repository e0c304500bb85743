"""Stop the app before it opens a connection, writes to a file or starts a program.

It sees what goes through Python, and through the libraries that sqlite.py and drivers.py know.
It guards against mistakes, and is no sandbox.
"""

import inspect
import os
import re
import shlex
import shutil
import socket
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from types import FrameType
from typing import Any
from weakref import WeakSet

from msgspec.structs import replace

from .audit import listen
from .callers import caller, frames, is_library, is_users, module_of
from .messages import LOOPBACK, Effect, EffectKind, ReplayRules, is_allowed, shared_numbers, spelt
from .running import works_for_a_function
from .tasks import has_sent_a_request

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_DEVICE = re.compile(r"/dev/(?:null|zero|tty|pts/\d+|std\w+|fd/\d+)|/proc/self/.*|(?i:nul)")
# For each event that changes a file: where its arguments have a path and that path's folder.
_PATH_ARGUMENTS = {
    "os.remove": [(0, 1)],
    "os.rmdir": [(0, 1)],
    "os.rename": [(0, 2), (1, 3)],
    "os.link": [(0, 2), (1, 3)],
    "os.symlink": [(1, 2)],
    "os.chmod": [(0, 2)],
    "os.chown": [(0, 3)],
    "os.utime": [(0, 3)],
    "shutil.rmtree": [(0, 1)],
}
_FILE_EVENTS = ("open", "os.truncate", "os.mkdir", "tempfile.mkstemp", "tempfile.mkdtemp")
_SOCKET_EVENTS = [
    f"socket.{name}"
    for name in ("bind", "getaddrinfo", "gethostbyname", "connect", "sendto", "sendmsg")
]
_PROGRAM_EVENTS = (
    *("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.startfile"),
    *("os.fork", "os.forkpty", "os.kill", "os.killpg"),
)
# These start a program only to learn about the machine.
_ASK_THE_SYSTEM = ("platform", "uuid", "ctypes", "distro", "cpuinfo", "joblib")
_OPENS = re.compile(
    r"(?:^|_)(?:conn|connect|connection|session|engine|client|cursor|pool|logger)\Z"
    r"|^(?:get_|open_)?db\Z"
)
_HTTP_PORTS = (80, 443, 8080, 8443)
# httpx connects through anyio, and aiohttp through aiohappyeyeballs.
_HTTP_CLIENTS = ("http", "urllib3", "httpcore", "httpcore2", "anyio", "aiohttp", "aiohappyeyeballs")
_CACHE_VARIABLES = ("XDG_CACHE_HOME", "HF_HOME", "TORCH_HOME", "TIKTOKEN_CACHE_DIR")


class Fence:
    """It remembers each effect that it stops, so that swallowing the error hides nothing."""

    def __init__(self, rules: ReplayRules, project: str, app: str) -> None:
        self._ports, self._allowed = set(rules.ports), rules.allowed
        self._stops = shared_numbers(rules.stops)
        self._project, self._app = Path(project), app
        self._temporary = {
            Path(folder).resolve() for folder in (tempfile.gettempdir(), "/tmp", "/dev/shm")
        }
        caches = ["~/.cache", "~/Library/Caches", *filter(None, map(os.getenv, _CACHE_VARIABLES))]
        self._caches = [Path(os.path.expanduser(cache)).resolve() for cache in caches]  # noqa: PTH111
        self._own_files = {Path(sys.pycache_prefix).resolve()} if sys.pycache_prefix else set()
        self._own_names = {None, "", "0.0.0.0", "::", socket.gethostname(), *LOOPBACK}
        self._bound: WeakSet[socket.socket] = WeakSet()
        self._names_of: defaultdict[str, set[str]] = defaultdict(set)
        self._effects: list[Effect] = []
        self._to_be_removed: dict[Path, Effect] = {}
        self._remember_lookups()
        listen((*_FILE_EVENTS, *_PATH_ARGUMENTS), self._on_file)
        listen(_SOCKET_EVENTS, self._on_socket)
        listen(_PROGRAM_EVENTS, self._on_program)

    def take_effects(self) -> list[Effect]:
        """Those of one case."""
        effects, self._effects = self._effects, []
        while self._to_be_removed:
            path, effect = self._to_be_removed.popitem()
            if path.exists():
                effects.append(effect)
                (shutil.rmtree if path.is_dir() else os.remove)(path)
        return list(dict.fromkeys(effects))

    def connection(self, host: str, port: int | str | None, *, is_http: bool = False) -> None:
        """Each of these three raises unless the effect may happen."""
        if host in LOOPBACK and port in self._ports:
            return
        names = sorted(self._names_of[host] - {host})
        if not is_allowed([host, *names], port, self._allowed["connections"]):
            self._stop("connections", spelt(names[0] if names else host, port), is_http)

    def file(self, path: Path) -> None:
        """`path` is resolved."""
        if not (self.is_free(path) or self._is_housekeeping(path)):
            self._stop("files", str(path))

    def program(self, program: str) -> None:
        name = re.sub(r"(?i)(?<=^python)[\d.]+|\.exe\Z", "", Path(program).name)
        is_listed = not {name, program}.isdisjoint(self._allowed["programs"])
        notes_the_commit = name == "git" and _caller_of_subprocess() in ("logfire", "sentry_sdk")
        if not (
            is_listed or notes_the_commit or (name != "python" and self._is_housekeeping(None))
        ):
            self._stop("programs", name)

    def is_free(self, path: Path) -> bool:
        """Whether the recipe allows the file, or it is one of the app's own temporary ones."""
        if path.parent in self._temporary and not os.path.lexists(path):
            self._own_files.add(path)
        return any(
            each in self._own_files
            or each.name == "__pycache__"
            or any(str(each) == a or fnmatchcase(str(each), a) for a in self._allowed["files"])
            for each in (path, *path.parents)
        )

    def _on_file(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if arguments[2] & _WRITING:
                self._write(arguments[0])
        elif event == "os.truncate":
            self._write(arguments[0])
        elif event in _PATH_ARGUMENTS:
            for name, folder in _PATH_ARGUMENTS[event]:
                if path := _entry(arguments[name], arguments[folder]):
                    self.file(path)
        elif event in ("tempfile.mkstemp", "tempfile.mkdtemp"):
            self._note_temporary(Path(os.fsdecode(arguments[0])).resolve())
        elif path := _entry(arguments[0], arguments[2]):
            self.is_free(path)  # A new folder harms nothing, but may be a temporary one.

    def _on_program(self, event: str, arguments: tuple[Any, ...]) -> None:
        for program in _programs(event, arguments):
            self.program(program)

    def _note_temporary(self, path: Path) -> None:
        """Outside the system's folder, as in an outbox, it is temporary only if the app removes it."""
        if not (self.is_free(path) or self._is_housekeeping(path)):
            self._own_files.add(path)
            if effect := self._effect("files", str(path.parent)):
                self._to_be_removed[path] = effect

    def _write(self, name: Any) -> None:
        if isinstance(name, int) or _DEVICE.fullmatch(os.fsdecode(name)):
            return
        path = Path(os.fsdecode(name)).resolve()
        if not path.is_dir():  # `tempfile` opens its folder, for a file that has no name.
            self.file(path)

    def _on_socket(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.bind" and isinstance(arguments[0], socket.socket):
            self._bound.add(arguments[0])
        elif event == "socket.getaddrinfo":
            host = arguments[0].decode() if isinstance(arguments[0], bytes) else arguments[0]
            if host not in self._own_names:
                self.connection(host, arguments[1], is_http=self._is_http(arguments[1]))
        elif event == "socket.gethostbyname":
            hosts = [allowed.rpartition(":")[0] for allowed in self._allowed["connections"]]
            if arguments[0] not in (*self._own_names, *hosts):
                self.connection(arguments[0], None)
        elif event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
            address = arguments[1]
            if address is None or self._is_own(address):
                return
            if isinstance(address, tuple):
                self.connection(*address[:2], is_http=self._is_http(address[1]))
            else:
                self.connection(os.fsdecode(address), None)

    def _is_http(self, port: Any) -> bool:
        """An async client looks a name up in another thread, where only the port can tell."""
        called = takewhile(lambda frame: not self._is_apps(frame), frames())
        return port in _HTTP_PORTS or not _packages(called).isdisjoint(_HTTP_CLIENTS)

    def _is_own(self, address: Any) -> bool:
        """Our server, or the app itself, which asyncio connects to on Windows."""
        own = []
        for bound in list(self._bound):
            with suppress(OSError):  # It is closed.
                own.append(bound.getsockname())
        if not isinstance(address, tuple):
            return address in own
        ports = self._ports | {name[1] for name in own if isinstance(name, tuple)}
        return address[0] in LOOPBACK and address[1] in ports

    def _remember_lookups(self) -> None:
        """A recipe allows a host by its name, and a socket connects to its number."""
        look_up = socket.getaddrinfo

        def getaddrinfo(host: Any, *arguments: Any, **keywords: Any) -> Any:
            found = look_up(host, *arguments, **keywords)
            for *_, address in found if host else ():
                self._names_of[str(address[0])].add(os.fsdecode(host))
            return found

        socket.getaddrinfo = getaddrinfo

    def _is_housekeeping(self, path: Path | None) -> bool:
        """What a library does as it is imported, to its cache, or to learn about the machine."""
        libraries = []
        for frame in frames():
            if self._is_apps(frame):
                break
            if path is None and module_of(frame).partition(".")[0] in _ASK_THE_SYSTEM:
                return True
            if is_library(frame.f_code.co_filename):
                libraries.append(frame.f_code.co_name)
        if path is None or not libraries:
            return "<module>" in libraries
        is_cached = not path.is_relative_to(self._project) and any(
            map(path.is_relative_to, self._caches)
        )
        return "<module>" in libraries or is_cached or is_library(str(path))

    def _is_apps(self, frame: FrameType) -> bool:
        package = re.split("[.:]", self._app)[0]  # It may be installed.
        return is_users(frame.f_code.co_filename) or module_of(frame).split(".")[0] == package

    def _stop(self, kind: EffectKind, target: str, is_http: bool = False) -> None:
        if effect := self._effect(kind, target):
            self._effects.append(replace(effect, is_http=is_http))
            self._stops[0] = 1
            key = "hosts" if is_http else f"allow.{kind}"
            raise PermissionError(f"llmgate-nb: the recipe's `{key}` does not list {target}")

    def _effect(self, kind: EffectKind, target: str) -> Effect | None:
        """None if it is the work of one of the recipe's `functions`."""
        apps = [frame for frame in frames() if self._is_apps(frame)]
        # Unlike a pool's thread, it runs a library's loop and nothing of the app's choosing.
        is_pools = any(module_of(frame).startswith("concurrent.") for frame in frames())
        if works_for_a_function(is_librarys_thread=not (apps or is_pools)):
            return None
        names = (f"{module_of(f)}:{f.f_code.co_qualname}" for f in apps if _can_be_listed(f))
        # The function that starts an MCP server gives the app a connection to it, and no value.
        listable = (
            name for name in names if name != self._app and "mcp" not in _packages(frames())
        )
        line = f"{apps[0].f_code.co_filename}:{apps[0].f_lineno}" if apps else ""
        target = target.encode(errors="backslashreplace").decode()
        return Effect(kind, target, next(listable, ""), line)


def _packages(stack: Iterable[FrameType]) -> set[str]:
    return {module_of(frame).partition(".")[0] for frame in stack}


def _caller_of_subprocess() -> str:
    packages = (module_of(frame).partition(".")[0] for frame in frames())
    return next((package for package in packages if package != "subprocess"), "")


def _can_be_listed(frame: FrameType) -> bool:
    """Whether its function would do under `functions`. One that hands out a connection would not,
    nor one that has called a service: a gate would no longer see its prompt."""
    code = frame.f_code
    is_generator = code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR)
    return not (
        is_generator
        or has_sent_a_request(code)
        or re.search(r"<|__\Z", code.co_qualname)
        or _OPENS.search(code.co_name)
    )


def _entry(name: Any, folder: int | None) -> Path | None:
    """The file itself, even if it is a link. None for one that is open, and so was seen before."""
    if isinstance(name, int):
        return None
    path = Path(os.fsdecode(name))
    if folder not in (None, -1) and not path.is_absolute():
        if not Path(f"/proc/self/fd/{folder}").exists():
            return None  # `shutil.rmtree` works so, and has an event of its own.
        path = Path(f"/proc/self/fd/{folder}", path)
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


def _programs(event: str, arguments: tuple[Any, ...]) -> list[str]:
    if event == "subprocess.Popen":
        line = arguments[1]
        if isinstance(line, str):  # As on Windows.
            return _in_shell_line(line)
        words = list(map(os.fsdecode, line))
        if words[:2] == ["/bin/sh", "-c"]:
            return _in_shell_line(words[2])
        return [os.fsdecode(arguments[0] or words[0])]
    if event == "os.system":
        return _in_shell_line(os.fsdecode(arguments[0]))
    if event in ("os.exec", "os.posix_spawn", "os.startfile"):
        is_seen = module_of(caller()) == "subprocess"
        return [] if is_seen else [os.fsdecode(arguments[0])]
    if event == "os.spawn":
        return [os.fsdecode(arguments[1])]
    if event in ("os.kill", "os.killpg"):
        # A library sends signals only to the programs that it has started.
        is_apps = is_users(caller().f_code.co_filename)
        return ["kill"] if is_apps and arguments[1] and arguments[0] != os.getpid() else []
    return ["python"]  # A fork.


def _in_shell_line(line: str) -> list[str]:
    """The first word of each command."""
    words = shlex.shlex(line.replace("\n", ";"), posix=True, punctuation_chars=";&|()")
    words.whitespace_split = True
    programs, is_first = [], True
    with suppress(ValueError):  # The shell will refuse the rest too.
        for word in words:
            if is_first and not re.match(r"\w+=|[;&|()]", word):
                programs.append(word)
                is_first = False
            is_first = is_first or bool(re.fullmatch("[;&|(]+", word))
    return programs or ["sh"]
