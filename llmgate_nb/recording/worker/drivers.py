"""Libraries that connect, write or start a process from C, where Python's audit events miss it."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

from .effects import Fence
from .importing import Importer, replace_function

# Each gets the arguments of a call, and raises unless what that call would do may happen.
_Guard = Callable[[Fence, list[Any], dict[str, Any]], None]
_URL = re.compile(r"(?:[\w+]+:/{2,3})?(?:.*@)?(?P<host>[\w.-]+)(?::(?P<port>\d+))?(?:[/?].*)?")
_HOST, _PORT = (re.compile(rf"(?i)\b(?:{key})=['\"]?([\w./-]+)") for key in ("host|server", "port"))


def _server(usual_port: int | None, fence: Fence, given: list[Any], named: dict[str, Any]) -> None:
    """The address is in keywords, in a URL, or in a text such as `host=db port=5432`."""
    texts = [*given, *map(named.get, ("dsn", "conninfo", "target"))]
    text = next((text for text in texts if isinstance(text, str)), "")
    if url := _URL.fullmatch(text):
        host, port = url["host"], url["port"]
    else:
        host, port = (found[1] if (found := key.search(text)) else None for key in (_HOST, _PORT))
    if usual_port == 5432:
        host, port = host or os.getenv("PGHOST"), port or os.getenv("PGPORT")
    fence.connection(
        named.get("host") or host or "localhost", named.get("port") or port or usual_port
    )


def _duckdb(fence: Fence, given: list[Any], named: dict[str, Any]) -> None:
    arguments = dict(zip(("database", "read_only"), given, strict=False)) | named
    database = str(arguments.get("database") or ":memory:")
    if not (database.startswith(":") or arguments.get("read_only")):
        fence.file(Path(database).resolve())


def _dbm(fence: Fence, given: list[Any], named: dict[str, Any]) -> None:
    arguments = dict(zip(("file", "flag"), given, strict=False)) | named
    if arguments.get("flag", "r") != "r":
        fence.file(Path(os.fsdecode(arguments["file"])).resolve())


def _writing(
    place: int, keyword: str, fence: Fence, given: list[Any], named: dict[str, Any]
) -> None:
    """The path is the argument at this place. An open file was seen when it was opened."""
    target = given[place] if place < len(given) else named.get(keyword)
    if not isinstance(target, str | os.PathLike):
        return
    if remote := re.match(r"(?!file:)\w+://([^/]+)", str(target)):
        fence.connection(remote[1], None)
    else:
        fence.file(Path(str(target).removeprefix("file://")).expanduser().resolve())


def _uvloop(fence: Fence, given: list[Any], named: dict[str, Any]) -> None:
    arguments = dict(zip(("loop", "factory", "host", "port"), given, strict=False)) | named
    if arguments.get("host"):
        fence.connection(arguments["host"], arguments.get("port"))


def _python(fence: Fence, given: list[Any], named: dict[str, Any]) -> None:
    fence.program("python")


_GUARDS: dict[str, _Guard] = {
    "psycopg2:connect": partial(_server, 5432),
    "psycopg.connection:Connection.connect": partial(_server, 5432),
    "psycopg.connection_async:AsyncConnection.connect": partial(_server, 5432),
    "MySQLdb.connections:Connection.__init__": partial(_server, 3306),
    "mysql.connector:connect": partial(_server, 3306),
    "pyodbc:connect": partial(_server, None),
    "grpc:insecure_channel": partial(_server, 443),
    "grpc:secure_channel": partial(_server, 443),
    "grpc.aio:insecure_channel": partial(_server, 443),
    "grpc.aio:secure_channel": partial(_server, 443),
    "duckdb:connect": _duckdb,
    "dbm:open": _dbm,
    "uvloop:Loop.create_connection": _uvloop,
    **{
        f"pandas:DataFrame.to_{kind}": partial(_writing, 1, "path")
        for kind in ("parquet", "feather", "orc")
    },
    "pyarrow.parquet.core:ParquetWriter.__init__": partial(_writing, 1, "where"),
    "pyarrow.dataset:write_dataset": partial(_writing, 1, "base_dir"),
    "pyarrow.feather:write_feather": partial(_writing, 1, "dest"),
    "pyarrow.csv:write_csv": partial(_writing, 1, "output_file"),
    **{
        f"polars:{method}_{kind}": partial(_writing, 1, keyword)
        for method, keyword in (("DataFrame.write", "file"), ("LazyFrame.sink", "path"))
        for kind in ("csv", "parquet", "ipc", "ndjson")
    },
    "torch.serialization:save": partial(_writing, 1, "f"),
    "multiprocessing.process:BaseProcess.start": _python,
}


def watch_drivers(fence: Fence, importer: Importer) -> None:
    def watch(name: str, guard: _Guard, module: ModuleType) -> None:
        def guarded(function: Callable[..., Any]) -> Callable[..., Any]:
            @wraps(function)
            def call(*given: Any, **named: Any) -> Any:
                guard(fence, list(given), named)
                return function(*given, **named)

            return call

        with suppress(AttributeError):  # A module of the project may have the same name.
            replace_function(module, name, guarded)

    for spec, guard in _GUARDS.items():
        module, _, name = spec.partition(":")
        importer.after(module, partial(watch, name, guard))
    importer.after("aiohttp.resolver", _look_up_through_python)


def _look_up_through_python(resolver: Any) -> None:
    """With aiodns installed, aiohttp would look a name up from C, and so miss the recipe's `hosts`."""
    resolver.DefaultResolver = resolver.ThreadedResolver
