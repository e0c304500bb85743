"""The project's modules that some Python files import, found without running them."""

import ast
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..common import modules
from ..common.files import relative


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
    if not (found := modules.find(spec, folder)):
        return {}
    roots = [found[0], *modules.roots(folder)]
    packages = _files_of(modules.split(spec)[0], [found[0]])
    files = {file for file in packages if file.is_file()}
    files |= imported_by(files, roots, lambda path: {path} if path.is_file() else set())
    return {relative(file, folder.resolve()): file for file in sorted(files)}


def code_of_function(spec: str, folder: Path) -> str | None:
    """The project's `module:name` or `module:Class.name`, whatever its layout and its comments."""
    module, _, name = spec.partition(":")
    if found := modules.find(f"{module}:_", folder):
        with suppress(SyntaxError, ValueError):
            definition = dict(modules.definitions(ast.parse(found[1].read_bytes()))).get(name)
            return ast.unparse(definition) if definition else None
    return None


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
