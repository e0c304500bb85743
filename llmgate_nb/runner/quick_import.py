"""Import papermill without the parts that a notebook run in this process never uses."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

# papermill and its libraries load these if they can, for cloud storage and for formats that no
# notebook has. Beside JupyterLab that takes two seconds.
_OPTIONAL = (
    "pyarrow boto3 azure gcsfs github black rfc3987_syntax rfc3986_validator isoduration tornado"
)


class _Deferred(ModuleType):
    """Stands in for a module, and imports the real one if anything is asked of it."""

    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


class _KernelClient:
    """Stands in for papermill's client, which loads all of Jupyter's messaging."""

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        return import_module("papermill.clientwrap").PapermillNotebookClient(*arguments, **options)


@contextmanager
def without_unused_parts() -> Iterator[None]:
    """Afterwards, an import of any of those parts gets the real one."""
    before = set(sys.modules)
    client = _Deferred("papermill.clientwrap")
    vars(client).update(__path__=[], PapermillNotebookClient=_KernelClient)
    stand_ins: dict[str, Any] = dict.fromkeys(_OPTIONAL.split())
    stand_ins |= {m.__name__: m for m in (client, _Deferred("requests"), _Deferred("click"))}
    sys.modules.update({name: stand_ins[name] for name in stand_ins.keys() - before})
    try:
        import_module("dateutil.parser")  # papermill counts on its client to have imported this.
        yield
    finally:
        for name in sys.modules.keys() - before:
            # jsonschema has noted which formats it lacks, and a user's check must get it whole.
            is_partial = name.partition(".")[0] == "jsonschema"
            if is_partial or (name in stand_ins and sys.modules[name] is stand_ins[name]):
                del sys.modules[name]
