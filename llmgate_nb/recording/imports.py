"""The hash of a module of the user's, which covers the project's files that it imports.

They are found without running anything.
"""

import ast
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from ..checks.base import Check
from ..checks.python import Python
from ..common import modules
from ..common.files import relative
from ..common.jsontext import fingerprint
from .project_files import ignored_by_git, packaged_folders, project_folders, repository_of
from .stamp import file_hash
from .worker.callers import is_library


class Roots(NamedTuple):
    """The folders that modules may be imported from."""

    usual: Sequence[Path]
    # Code may put any folder on its path. These count only for a module that the usual ones lack.
    others: Sequence[Path] = ()


class ModuleHash(NamedTuple):
    whole: str
    # Of its own file, which is `whole` if it imports no other. Stored files may still hold this.
    alone: str


def module_hash(spec: str, folder: Path) -> ModuleHash | None:
    """For `module:name`, as a file in `folder` names it. None if it is not the project's."""
    if not (files := list(files_of_module(spec, folder).values())):
        return None
    found = modules.find(spec, folder)
    alone = file_hash(found[1] if found else files[0])
    whole = fingerprint(sorted([file.name, file_hash(file)] for file in files))
    return ModuleHash(whole if len(files) > 1 else alone, alone)


def code_hashes(checks: Iterable[Check], folder: Path) -> dict[str, str]:
    """For each `python` check's value, the hash of its module."""
    hashes = {c.value: module_hash(c.value, folder) for c in checks if isinstance(c, Python)}
    return {value: found.whole for value, found in hashes.items() if found}


def loaded_module_hash(module: str) -> ModuleHash | None:
    """For a module by its name, wherever this process would import it from."""
    top, spec = module.partition(".")[0], None
    with suppress(ImportError, ValueError):
        spec = None if top == "__main__" or top in sys.stdlib_module_names else find_spec(top)
    place = spec and next(iter(spec.submodule_search_locations or ()), spec.origin)
    if not place or is_library(place):
        return None
    return module_hash(f"{module}:_", Path(place).parent)


def files_of_module(spec: str, folder: Path) -> dict[str, Path]:
    """The file of `module:name` and the project's files that it imports, as seen from `folder`."""
    roots = _roots(spec, folder)
    own = set(_files_of(modules.split(spec)[0], roots))
    files = own | imported_by(own, roots, lambda path: {path})
    if top := repository_of(folder):  # CI lacks what git ignores, and must get the same hash.
        ignored = set(ignored_by_git(top, files))
        files -= set() if own <= ignored else ignored
    return {relative(file, folder.resolve()): file for file in sorted(files)}


def imported_by(files: Iterable[Path], roots: Roots, own: Callable[[Path], set[Path]]) -> set[Path]:
    """Directly or through one another.

    `own` gives the project's files behind a path, and none for any other path.
    """
    waiting, imported = [file.resolve() for file in files if file.suffix == ".py"], set[Path]()
    while waiting:
        for candidate in _candidates(waiting.pop(), roots):
            new = own(candidate) - imported
            imported |= new
            waiting += new
    return imported


def code_of_function(spec: str, folder: Path) -> str | None:
    """The project's `module:name` or `module:Class.name`, whatever its layout and its comments."""
    module, _, name = spec.partition(":")
    for file in _files_of(module, _roots(f"{module}:_", folder)):
        with suppress(SyntaxError, ValueError):
            if definition := dict(modules.definitions(ast.parse(file.read_bytes()))).get(name):
                return ast.unparse(definition)
    return None


def _roots(spec: str, folder: Path) -> Roots:
    found = modules.find(spec, folder)
    top = repository_of(folder) or (found[0] if found else folder.resolve())
    packaged = (root for each in packaged_folders(top) for root in (each, each / "src"))
    plain = (
        each
        for each in project_folders(top)
        if not ((each / "__init__.py").exists() or "build" in each.relative_to(top).parts)
    )
    return Roots(list(dict.fromkeys([*modules.roots(folder), *packaged])), list(plain))


def _candidates(file: Path, roots: Roots) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # Then it imports nothing.
        return
    # Outside a package, a file is imported from its own folder, and so are its neighbours.
    if not file.with_name("__init__.py").exists():
        roots = roots._replace(usual=[*roots.usual, file.parent])
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _files_of(alias.name, roots)
        elif isinstance(node, ast.ImportFrom):
            folders = Roots(file.parents[node.level - 1 : node.level]) if node.level else roots
            for alias in node.names:
                yield from _files_of(f"{node.module or ''}.{alias.name}", folders)


def _files_of(module: str, roots: Roots) -> list[Path]:
    """Those of the module, and of each package above it."""
    parts = list(filter(None, module.split(".")))
    if parts[0] == "llmgate_nb":  # A project may hold a clone of it.
        return []

    def within(folders: Sequence[Path]) -> list[Path]:
        stems = (root.joinpath(*parts[: n + 1]) for root in folders for n in range(len(parts)))
        files = (file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py")))
        return [file for file in files if file.is_file()]

    if parts[0] in sys.stdlib_module_names:
        return within(roots.usual)
    return within(roots.usual) or within(roots.others)
