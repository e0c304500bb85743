"""Run the project's code, and not a copy of it that is installed."""

import os
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from ..common import modules
from .project_files import project_folders, project_top, subfolders
from .recipe import Recipe

# A package in one of these is a copy, a fake or someone else's.
_NOT_THE_APP = {"build", "dist", "test", "tests", "vendor", "vendored", "third_party", "stubs"}


def search_path(recipe: Recipe, given: str) -> str:
    """PYTHONPATH for the app: `given`, after the folders that must come before what is installed."""
    entries = [str(Path(entry).absolute()) for entry in given.split(os.pathsep) if entry]
    top = project_top(recipe)
    sources = [root for root in modules.roots(recipe.folder) if root.name == "src"]
    roots = [
        folder
        for folder in project_folders(top)
        if _NOT_THE_APP.isdisjoint(folder.relative_to(top).parts)
    ]
    first, taken = [], set[str]()
    for root in dict.fromkeys([*filter(Path.is_dir, sources), *roots]):
        if not _is_within_a_package(root, top):
            copied = set(_installed_copies(root, top, entries)) - taken
            first += [str(root)] if copied else []
            taken |= copied
    return os.pathsep.join([*first, *entries])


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
    return not {"site-packages", "dist-packages"}.isdisjoint(place.resolve().relative_to(top).parts)


def _is_copy(other: Path, own: Path) -> bool:
    """A folder of the project may just share a library's name. A copy shares half its files too."""
    if own.is_file() or other.is_file():
        return own.is_file() and other.name == own.name
    names = [file.relative_to(other) for file in other.rglob("*.py")]
    shared = [name for name in names if (own / name).is_file()]
    has_code = len(names) == 1 or any(name.name != "__init__.py" for name in shared)
    return bool(shared) and has_code and 2 * len(shared) >= len(names)
