"""What the app reads from its machine: files, environment variables and the order of a folder."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any, Self

from .audit import listen
from .callers import frames, is_library, is_ours, module_of
from .messages import Access, Opened


class Reads:
    """Notes each of the project's files and each variable, the first time that the app takes it."""

    def __init__(self, project: str) -> None:
        self._project = project
        self._seen: set[object] = set()
        self._opened: list[Opened] = []
        self._variables: list[str] = []
        self._listed: set[str] = set()
        listen(("open", "import", "sqlite3.connect", "os.rename"), self._on_file)
        self._watch_variables()

    def take(self) -> tuple[list[Opened], list[str]]:
        """Those since the last call. Other threads may be adding to them."""
        for name in _settings_fields():
            self._note_variable(name)
        opened = [self._opened.pop() for _ in range(len(self._opened))]
        return opened, [self._variables.pop() for _ in range(len(self._variables))]

    def _on_file(self, event: str, arguments: tuple[Any, ...]) -> None:
        access: Access
        if event == "open":
            name, access = arguments[0], _access(arguments[2])
        elif event == "import":  # It names a file only for a compiled extension.
            name, access = arguments[1], "read"
        elif event == "sqlite3.connect":
            name, access = arguments[0], "either"
            if isinstance(name, str) and name.startswith("file:"):
                name = name.removeprefix("file:").partition("?")[0]
        else:
            name, access = arguments[1], "write"
        if isinstance(name, str | bytes | os.PathLike):
            # An error here would be raised in the app, which is about to meet it by itself.
            with suppress(OSError, ValueError):
                self._note_file(os.path.abspath(os.fsdecode(name)), access)  # noqa: PTH100

    def _note_file(self, name: str, access: Access) -> None:
        if (name, access) in self._seen or is_library(name) or is_ours(name):
            return
        self._seen.add((name, access))
        path = Path(source_from_cache(name) if name.endswith(".pyc") else name)
        if path.is_relative_to(self._project) or path.resolve().is_relative_to(self._project):
            str(path).encode()  # A name that is no text could not be told to the parent.
            self._opened.append(Opened(str(path), access, modified_at(path)))

    def _watch_variables(self) -> None:
        reads = self

        class Watched(type(os.environ)):  # type: ignore[misc]
            def __iter__(self) -> Iterator[str]:
                names = list(super().__iter__())
                reads._listed = set(names)
                return iter(names)

            def __getitem__(self, name: str) -> str:
                value: str = super().__getitem__(name)
                reads._note_lookup(name)
                return value

        os.environ.__class__ = Watched

    def _note_lookup(self, name: str) -> None:
        if name in self._listed:  # Copying the whole environment reads each variable once.
            self._listed.discard(name)
        elif name not in self._seen and not _is_loading_dotenv():
            self._note_variable(name)

    def _note_variable(self, name: str) -> None:
        if name not in self._seen:
            self._seen.add(name)
            self._variables.append(name)


def modified_at(path: Path) -> int:
    return path.stat().st_mtime_ns if path.exists() else 0


def _access(flags: int) -> Access:
    if flags & (os.O_WRONLY | os.O_TRUNC):
        return "write"
    return "either" if flags & os.O_RDWR else "read"


def _is_loading_dotenv() -> bool:
    """`load_dotenv` looks up each name in its file, whether or not the app wants it."""
    return any(module_of(frame).startswith("dotenv.") for frame in frames())


def _settings_fields() -> Iterator[str]:
    """pydantic-settings copies the environment, and takes its fields from the copy."""
    base = getattr(sys.modules.get("pydantic_settings"), "BaseSettings", None)
    kinds = list(base.__subclasses__()) if base else []
    for kind in kinds:
        kinds += kind.__subclasses__()
        for name, field in kind.model_fields.items():
            alias = field.validation_alias
            prefixed = f"{kind.model_config.get('env_prefix', '')}{name}"
            yield (alias if isinstance(alias, str) else prefixed).upper()


def sort_folders() -> None:
    """A file system lists a folder in an order of its own, which differs from machine to machine."""
    listdir, scandir, glob, rglob = os.listdir, os.scandir, Path.glob, Path.rglob

    def sorted_listdir(path: Any = None) -> list[Any]:
        return sorted(listdir(path))

    class SortedScandir:
        def __init__(self, path: Any = None) -> None:
            with scandir(path) as entries:
                self._entries = iter(sorted(entries, key=lambda entry: entry.name))

        def __iter__(self) -> Self:
            return self

        def __next__(self) -> os.DirEntry[Any]:
            return next(self._entries)

        def __enter__(self) -> Self:
            return self

        def __exit__(self, *error: object) -> None:
            self.close()

        def close(self) -> None:
            self._entries = iter(())

    if scandir in os.supports_fd:
        os.supports_fd.update((sorted_listdir, SortedScandir))
    os.listdir, os.scandir = sorted_listdir, SortedScandir  # type: ignore[assignment]
    # Some versions of pathlib keep a `scandir` of their own.
    Path.glob = lambda *given, **named: iter(sorted(glob(*given, **named)))  # type: ignore[method-assign, assignment]
    Path.rglob = lambda *given, **named: iter(sorted(rglob(*given, **named)))  # type: ignore[method-assign, assignment]
