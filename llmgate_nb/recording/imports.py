"""The project's modules that some Python files import, found without running them."""

import ast
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..common import modules
from .project_files import ProjectFiles
from .recipe import Recipe


def imported_by(files: Iterable[Path], recipe: Recipe) -> set[Path]:
    """Directly or through one another."""
    project, found = ProjectFiles(recipe), modules.find(str(recipe.keys.function), recipe.folder)
    roots = [found[0]] if found else []
    waiting, imported = [file.resolve() for file in files if file.suffix == ".py"], set[Path]()
    while waiting:
        for candidate in _candidates(waiting.pop(), roots):
            new = project.behind(candidate) - imported
            imported |= new
            waiting += new
    return imported


def _candidates(file: Path, roots: list[Path]) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # Then it imports nothing.
        return
    # Outside a package, a file is imported from its own folder, and so are its neighbours.
    if not file.with_name("__init__.py").exists():
        roots = [*roots, file.parent]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _files_of(alias.name, roots)
        elif isinstance(node, ast.ImportFrom):
            folders = file.parents[node.level - 1 : node.level] if node.level else roots
            for alias in node.names:
                yield from _files_of(f"{node.module or ''}.{alias.name}", folders)


def _files_of(module: str, folders: Iterable[Path]) -> Iterator[Path]:
    """Where the module, and each package above it, may be."""
    for folder in folders:
        path = folder
        for part in filter(None, module.split(".")):
            path /= part
            yield from (path / "__init__.py", path.with_suffix(".py"))
