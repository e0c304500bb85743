"""The project's files that a `function` app imports or opens while it is recorded."""

from collections.abc import Container, Iterable
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from ..common.errors import some, warn
from ..common.files import relative
from .project_files import ProjectFiles
from .recipe import Recipe
from .stamp import file_hash
from .worker.messages import Opened
from .worker.reading import modified_at


class _FirstRead(NamedTuple):
    name: str  # As seen from the recipe.
    hash: str  # Empty if the file had changed again before it could be hashed.
    modified: int


class UsedFiles:
    """A file that the app changes, such as a log or a cache, is its state and not a source."""

    def __init__(self, recipe: Recipe) -> None:
        self._folder = recipe.folder.resolve()
        self._project = ProjectFiles(recipe) if recipe.keys.function else None
        self._lock = Lock()
        self._read: dict[Path, _FirstRead] = {}
        self._written: set[Path] = set()
        self._writable: set[Path] = set()

    def note(self, files: Iterable[Opened]) -> None:
        if not self._project:
            return
        with self._lock:
            for opened in files:
                if opened.access == "write":
                    self._written.add(Path(opened.path).resolve())
                    continue
                for file in self._project.behind(Path(opened.path)) - self._read.keys():
                    digest = file_hash(file)
                    digest = digest if modified_at(file) == opened.modified else ""
                    name = relative(file, self._folder)
                    self._read[file] = _FirstRead(name, digest, opened.modified)
                if opened.access == "either":
                    self._writable |= self._project.behind(Path(opened.path))

    def hashes(self) -> dict[str, str]:
        """Of each file as the app first read it, under its name as seen from the recipe."""
        with self._lock:
            return {self._read[path].name: self._read[path].hash for path in self._sources()}

    def warn_of_untracked(self, *, but: Container[str]) -> None:
        untracked = self._project.untracked if self._project else set()
        paths = untracked.intersection(self._sources())
        if names := sorted(relative(path) for path in paths if self._read[path].name not in but):
            warn(
                f"the app read {some(names)}, which git does not track yet. "
                "Commit each, or have git ignore it and record again."
            )

    def _sources(self) -> list[Path]:
        changed = {
            path for path in self._writable if modified_at(path) != self._read[path].modified
        }
        return [path for path in self._read if path not in self._written and path not in changed]
