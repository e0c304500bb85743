"""The user's own code, named as `module:name` in a file. Where a command runs from does not matter."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module, invalidate_caches
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from .errors import LlmgateError

WHERE = "beside this file or in a folder above it, or in their notebooks/ or src/"


def split(spec: str) -> tuple[str, str]:
    module, _, name = spec.partition(":")
    if module == "__main__":
        raise LlmgateError(
            f"{name.partition('#')[0]} lives in a notebook or a script; move it to a module"
        )
    if not all(part.isidentifier() for part in [*module.split("."), name]):
        raise LlmgateError(f"{spec} is not `module:name`, with a name at the module's top level")
    return module, name


def roots(folder: Path) -> Iterator[Path]:
    """The folders in which a module is looked for, in order."""
    for above in (folder.resolve() / "_").parents:
        yield from (above, above / "notebooks", above / "src")
        if (above / ".git").exists():
            return


def find(spec: str, folder: Path) -> tuple[Path, Path] | None:
    """The folder that the module is imported from, and its file, if it is within the project."""
    parts = split(spec)[0].split(".")
    for root in () if parts[0] in sys.stdlib_module_names else roots(folder):
        stem = root.joinpath(*parts)
        for file in (stem / "__init__.py", stem.with_suffix(".py")):
            if file.is_file():
                return root, file
    return None


def definitions(
    node: ast.AST, prefix: str = ""
) -> Iterator[tuple[str, ast.FunctionDef | ast.AsyncFunctionDef]]:
    """The functions and methods of a module, each under a name such as `Index.search`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            yield prefix + child.name, child
        elif isinstance(child, ast.ClassDef):
            yield from definitions(child, f"{prefix}{child.name}.")
        else:
            yield from definitions(child, prefix)


def forget(spec: str, folder: Path) -> bool:
    """Have the next `load` read the file again. Returns False if the project has no such file."""
    with suppress(LlmgateError):
        if find(spec, folder):
            sys.modules.pop(split(spec)[0], None)
            return True
    return False


def load(spec: str, folder: Path) -> Any:
    """From the project, or else from what is installed."""
    module, name = split(spec)
    if found := find(spec, folder):
        root, top = found[0], module.partition(".")[0]
        # Another project's module of this name may have been imported first.
        home = getattr(sys.modules.get(module) or sys.modules.get(top), "__file__", None)
        home = home and Path(home).resolve()
        if home and not home.is_relative_to(root / top) and home != found[1].resolve():
            for loaded in [key for key in sys.modules if key.partition(".")[0] == top]:
                del sys.modules[loaded]
        sys.path[:] = [str(root), *(entry for entry in sys.path if entry != str(root))]
        invalidate_caches()
        with suppress(OSError):  # Python misses an edit of the same size within the same second.
            Path(cache_from_source(found[1])).unlink()
    try:
        return getattr(import_module(module), name)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        lacking = error.name if isinstance(error, ModuleNotFoundError) else None
        absent = lacking and f"{module}.".startswith(f"{lacking}.")
        cause = f"there is no such module {WHERE}" if absent else f"{type(error).__name__}: {error}"
        raise LlmgateError(f"{spec} cannot be imported: {cause}") from None
