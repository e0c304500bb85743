"""Run the project's code, and not a copy of it that is installed."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import distributions
from pathlib import Path

from ..common import modules
from ..common.errors import LlmgateError
from ..common.files import relative
from .project_files import packaged_folders, project_folders, project_top, subfolders
from .recipe import Recipe
from .worker.callers import is_library

# A package in one of these is a copy, a fake or someone else's.
_NOT_THE_APP = {"build", "dist", "test", "tests", "vendor", "vendored", "third_party", "stubs"}


def search_path(recipe: Recipe, given: str) -> str:
    """PYTHONPATH for the app: `given`, after the folders that must come before what is installed."""
    entries = [str(Path(entry).absolute()) for entry in given.split(os.pathsep) if entry]
    top = project_top(recipe)
    sources = [root for root in modules.roots(recipe.folder) if root.name == "src"]
    roots = [folder for folder in project_folders(top) if _may_be_the_apps(folder, top)]
    packaged = [
        folder
        for folder in packaged_folders(top)
        if _may_be_the_apps(folder, top)
        if folder == top or not (folder / ".git").exists()  # A submodule is someone else's.
    ]
    # A command may have an environment of its own, so these come first whatever we have installed.
    found = {
        root: _own_names(root, folder) for folder in packaged for root in (folder / "src", folder)
    }
    copied: dict[Path, set[str]] = {}
    for root in dict.fromkeys([*filter(Path.is_dir, sources), *roots, *found]):
        if root in found or not _is_within_a_package(root, top):
            copied[root] = set(_installed_copies(root, top, entries))
    # In a repository of several projects, each may have a package called `app`.
    counts = Counter(name for names in found.values() for name in names)
    unique = {root: {n for n in names if counts[n] == 1} for root, names in found.items()}
    first, taken = [], set[str]()
    for root, names in (*unique.items(), *copied.items()):
        if names - taken:
            first.append(str(root))
            taken |= names
    for folder in packaged:
        _require_a_current_copy(folder, taken)
    return os.pathsep.join([*dict.fromkeys(first), *entries])


def _may_be_the_apps(folder: Path, top: Path) -> bool:
    return _NOT_THE_APP.isdisjoint(folder.relative_to(top).parts)


def _project_name(folder: Path) -> str:
    for file in (folder / name for name in ("pyproject.toml", "setup.cfg", "setup.py")):
        with suppress(OSError):
            text = file.read_text(errors="replace")
            if found := re.search(r"""(?m)(?:^|[\s(,])name\s*=\s*["']?([\w.-]+)""", text):
                return found[1]
    return ""


def _own_names(root: Path, folder: Path) -> set[str]:
    """The packages in `root` that installing `folder` plainly gives."""
    packages = {each.name for each in subfolders(root) if each.name.isidentifier()}
    loose = {file.stem for file in root.glob("*.py")}
    named = (packages | loose) & {re.sub("[.-]", "_", _project_name(folder)).lower()}
    # A src/ with modules of its own may be a package, and its queue.py must not hide Python's.
    is_source_folder = root.name == "src" and loose <= named
    return (packages | named) - sys.stdlib_module_names if is_source_folder else named


def _require_a_current_copy(folder: Path, taken: set[str]) -> None:
    """A folder may be installed under another name, and then no search path can lead to it."""
    name = _project_name(folder)
    # An egg-info folder lists the project's own files.
    installed = (
        [each for each in distributions(name=name) if each.read_text("RECORD")] if name else []
    )
    for file in (file for each in installed[:1] for file in each.files or ()):
        is_generated = file.name in ("_version.py", "version.py") or len(file.parts) == 1
        if file.suffix != ".py" or is_generated or file.parts[0] in (*taken, ".."):
            continue
        own = (each for each in folder.rglob(file.name) if not _is_a_copys(each, folder))
        if file.read_binary() not in map(Path.read_bytes, own):
            raise LlmgateError(
                f"the app would import {file} from an installed copy of {name}, and that is "
                f"not the project's file as it is now. Run: pip install -e {relative(folder)}"
            )


def _is_a_copys(file: Path, folder: Path) -> bool:
    return not {"build", "site-packages"}.isdisjoint(file.relative_to(folder).parts)


def _is_within_a_package(folder: Path, top: Path) -> bool:
    above = (each for each in (folder, *folder.parents) if each != top and top in each.parents)
    return folder.name != "src" and any((each / "__init__.py").exists() for each in above)


def _installed_copies(root: Path, top: Path, entries: list[str]) -> Iterator[str]:
    """The names of the modules and packages in `root` that would be imported from elsewhere."""
    for own in (*subfolders(root), *root.glob("*.py")):
        name = own.name.removesuffix(".py")
        if not name.isidentifier() or name in {*sys.stdlib_module_names, *_NOT_THE_APP}:
            continue
        if (spec := _found(name, entries)) is None:
            continue
        places = spec.submodule_search_locations or [spec.origin or ""]
        others = [place for place in map(Path, places) if _is_elsewhere(place, top)]
        if any(_is_copy(other, own) for other in others):
            yield name


def _found(name: str, entries: list[str]) -> ModuleSpec | None:
    """An editable install may have a finder of its own, and may point at another checkout."""
    finders = [finder for finder in sys.meta_path if "editable" in repr(finder).lower()]
    path = [*entries, *sys.path[1:]]  # The first is the folder that we were started from.
    specs = (finder.find_spec(name, None) for finder in finders)
    return PathFinder.find_spec(name, path) or next(filter(None, specs), None)


def _is_elsewhere(place: Path, top: Path) -> bool:
    """Outside the project, or in an environment within it."""
    if not place.resolve().is_relative_to(top):
        return True
    return is_library(str(place.resolve().relative_to(top)))


def _is_copy(other: Path, own: Path) -> bool:
    """A folder of the project may just share a library's name. A copy shares half its files too."""
    if own.is_file() or other.is_file():
        return own.is_file() and other.name == own.name
    names = [file.relative_to(other) for file in other.rglob("*.py")]
    shared = [name for name in names if (own / name).is_file()]
    has_code = len(names) == 1 or any(name.name != "__init__.py" for name in shared)
    return bool(shared) and has_code and 2 * len(shared) >= len(names)
