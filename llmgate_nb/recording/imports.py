"""The project's modules that some Python files import, found without running them."""

import ast
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..common import modules
from ..common.files import relative
from .project_files import packaged_folders, project_folders, repository_of


def imported_by(
    files: Iterable[Path], roots: list[Path], own: Callable[[Path], set[Path]]
) -> set[Path]:
    """Directly or through one another, from the folders `roots`.

    `own` gives the project's files behind a path, and none for any other path.
    """
    waiting, imported = [file.resolve() for file in files if file.suffix == ".py"], set[Path]()
    while waiting:
        for candidate in _candidates(waiting.pop(), roots):
            new = own(candidate) - imported
            imported |= new
            waiting += new
    return imported


def files_of_module(spec: str, folder: Path) -> dict[str, Path]:
    """The file of `module:name` and the project's files that it imports, as seen from `folder`."""
    roots = _roots(spec, folder)
    files = {file for file in _files_of(modules.split(spec)[0], roots) if file.is_file()}
    files |= imported_by(files, roots, lambda path: {path} if path.is_file() else set())
    return {relative(file, folder.resolve()): file for file in sorted(files)}


def code_of_function(spec: str, folder: Path) -> str | None:
    """The project's `module:name` or `module:Class.name`, whatever its layout and its comments."""
    module, _, name = spec.partition(":")
    for file in filter(Path.is_file, _files_of(module, _roots(f"{module}:_", folder))):
        with suppress(SyntaxError, ValueError):
            if definition := dict(modules.definitions(ast.parse(file.read_bytes()))).get(name):
                return ast.unparse(definition)
    return None


def _roots(spec: str, folder: Path) -> list[Path]:
    """Code may also be installed from any folder of the project, or put that on its path."""
    found = modules.find(spec, folder)
    top = repository_of(folder) or (found[0] if found else folder.resolve())
    packaged = (root for each in packaged_folders(top) for root in (each, each / "src"))
    plain = (
        each
        for each in project_folders(top)
        if not ((each / "__init__.py").exists() or "build" in each.relative_to(top).parts)
    )
    return list(dict.fromkeys([*modules.roots(folder), *packaged, *plain]))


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
