"""Import the project's code as it is on disk now, and wrap functions as their modules are imported."""

import ast
import inspect
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from ...common.modules import definitions
from .callers import is_users

Wrap = Callable[[Any], Any]
_WRAPS = "__llmgate_wraps__"  # A module's global, through which our decorators are found.


class Importer:
    """A finder that lets the usual ones find each module, and then changes how it is loaded."""

    def __init__(self) -> None:
        self._after: defaultdict[str, list[Callable[[ModuleType], None]]] = defaultdict(list)
        self._decorators: defaultdict[str, dict[str, Wrap]] = defaultdict(dict)
        sys.meta_path.insert(0, self)

    def after(self, module: str, change: Callable[[ModuleType], None]) -> None:
        """Change the module before any other code gets it."""
        if module in sys.modules:
            change(sys.modules[module])
        else:
            self._after[module].append(change)

    def decorate(self, module: str, name: str, wrap: Wrap) -> None:
        """Put `wrap` both above and below the decorators of the `def`, if the module has that.

        So the module's own table of tools, and a framework's `@tool`, get the wrapped function.
        """
        self._decorators[module][name] = wrap

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (other.find_spec(name, path, target) for other in others)), None)
        if spec is None or spec.loader is None:
            return spec
        decorators = self._decorators.get(name, {})
        if type(spec.loader) is SourceFileLoader and (decorators or is_users(spec.loader.path)):
            spec.loader = _FromSource(name, spec.loader.path, decorators)
        if name in self._after:
            spec.loader = _Changing(spec.loader, self._after[name])  # type: ignore[assignment]
        return spec


def replace_function(module: ModuleType, name: str, wrap: Wrap) -> None:
    """`name` may be that of a method, as in `Index.search`."""
    *classes, last = name.split(".")
    owner = reduce(getattr, classes, module)
    found = inspect.getattr_static(owner, last) if classes else getattr(owner, last)
    if isinstance(found, staticmethod | classmethod):
        setattr(owner, last, type(found)(wrap(found.__func__)))
    else:
        setattr(owner, last, wrap(found))


class _FromSource(SourceFileLoader):
    """Python trusts its cached bytecode after an edit of the same size within the same second."""

    def __init__(self, name: str, path: str, decorators: dict[str, Wrap]) -> None:
        super().__init__(name, path)
        self._decorators = decorators

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        if not self._decorators:
            return self.source_to_code(source, self.path)
        tree = ast.parse(source, self.path)
        for name, definition in definitions(tree):
            if name in self._decorators:
                ours = ast.parse(f"{_WRAPS}[{name!r}]", mode="eval").body
                for node in ast.walk(ours):  # On the line where `inspect` expects the function.
                    ast.copy_location(node, [*definition.decorator_list, definition][0])
                definition.decorator_list = [ours, *definition.decorator_list, ours]
        return self.source_to_code(tree, self.path)

    def exec_module(self, module: ModuleType) -> None:
        if self._decorators:
            setattr(module, _WRAPS, self._decorators)
        super().exec_module(module)


class _Changing:
    """A loader that hands each module to some functions once it has run."""

    def __init__(self, loader: Any, changes: list[Callable[[ModuleType], None]]) -> None:
        self._loader, self._changes = loader, changes

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        for change in self._changes:
            change(module)
