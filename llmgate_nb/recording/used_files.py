"""The project's files that a `function` app imports or opens while it is recorded."""

import os
import sys
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import cache_from_source, source_from_cache
from pathlib import Path
from threading import RLock
from typing import Any, Literal, NamedTuple

from ..common.errors import LlmgateError, one_line, some
from ..common.files import relative
from .project_files import ProjectFiles
from .recipe import Recipe
from .stamp import file_hash

Access = Literal["read", "write", "either"]


class _FirstRead(NamedTuple):
    hash: str
    modified: int


class UsedFiles:
    """A file that the app changes, such as a log or a cache, is its state and not a source."""

    def __init__(self, recipe: Recipe) -> None:
        self._folder = recipe.folder.resolve()
        self._project = ProjectFiles(recipe) if recipe.keys.function else None
        self._lock = RLock()
        self._is_hashing = False
        self._seen: set[tuple[Path, Access]] = set()
        self._read: dict[Path, _FirstRead] = {}
        self._names: dict[Path, str] = {}
        self._written: set[Path] = set()
        self._writable: set[Path] = set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """The app must be imported within this."""
        if self._project:
            _forget_modules(self._project)
            _add_hook()
        _watchers.append(self)
        try:
            yield
        finally:
            _watchers.remove(self)

    def hashes(self) -> dict[str, str]:
        """Of each file as the app first read it, under its name as seen from the recipe."""
        with self._lock:
            return {self._names[path]: self._read[path].hash for path in self._sources()}

    def warn_of_untracked(self, *, but: Container[str]) -> None:
        untracked = self._project.untracked if self._project else set()
        paths = untracked.intersection(self._sources())
        if names := sorted(relative(path) for path in paths if self._names[path] not in but):
            warning = (
                f"Warning: the app read {some(names)}, which git does not track yet. "
                "Commit each, or have git ignore it and record again."
            )
            print(one_line(warning), file=sys.stderr)

    def note(self, path: Path, access: Access) -> None:
        with self._lock:
            if not self._project or self._is_hashing or (path, access) in self._seen:
                return
            self._seen.add((path, access))
            if access == "write":
                self._written.add(path.resolve())
                return
            if path.suffix == ".pyc" and path.parent.name == "__pycache__":
                self._note_import(self._project, path)
                return
            for file in self._project.behind(path):
                self._note_read(file)
                if access == "either":
                    self._writable.add(file)

    def _note_import(self, project: ProjectFiles, compiled: Path) -> None:
        for file in project.behind(Path(source_from_cache(compiled))):
            self._note_read(file)
            # Python misses an edit of the same size within the same second, and would run old code.
            Path(cache_from_source(file)).unlink(missing_ok=True)

    def _note_read(self, file: Path) -> None:
        if file not in self._read:
            self._is_hashing = True
            try:
                self._names[file] = relative(file, self._folder)
                self._read[file] = _FirstRead(file_hash(file), _modified(file))
            finally:
                self._is_hashing = False

    def _sources(self) -> list[Path]:
        changed = {path for path in self._writable if _modified(path) != self._read[path].modified}
        return [path for path in self._read if path not in self._written and path not in changed]


_watchers: list[UsedFiles] = []


@cache
def _add_hook() -> None:
    """Once, since an audit hook cannot be removed."""
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _watchers:
        return
    access: Access
    if event == "open":
        name, access = arguments[0], _access(arguments[2])
    elif event == "import":  # It names a file only for a compiled extension.
        name, access = arguments[1], "read"
    elif event == "sqlite3.connect":
        name, access = arguments[0], "either"
        if isinstance(name, str) and name.startswith("file:"):
            name = name.removeprefix("file:").partition("?")[0]
    elif event == "os.rename":
        name, access = arguments[1], "write"
    else:
        return
    if isinstance(name, str | bytes | os.PathLike):
        # An error here would be raised in the app, which is about to meet it by itself.
        with suppress(OSError, ValueError, RuntimeError, LlmgateError):
            for watcher in _watchers:
                watcher.note(Path(os.fsdecode(name)).absolute(), access)


def _access(flags: int) -> Access:
    if flags & (os.O_WRONLY | os.O_TRUNC):
        return "write"
    return "either" if flags & os.O_RDWR else "read"


def _modified(path: Path) -> int:
    return path.stat().st_mtime_ns if path.exists() else 0


def _forget_modules(project: ProjectFiles) -> None:
    """One that is loaded already would be neither seen nor up to date."""
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if name != "__main__" and isinstance(file, str) and project.behind(Path(file)):
            del sys.modules[name]
