"""Let the app read a SQLite database, and stop it before it writes to one."""

from contextlib import closing, suppress
from contextvars import ContextVar
from functools import cache, wraps
from os import fsdecode
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import unquote

from .audit import listen
from .effects import Fence
from .importing import Importer

# The pragmas that store something, other than how the database is kept.
_STORING = ("user_version", "application_id", "schema_version", "writable_schema")
_is_connecting: ContextVar[bool] = ContextVar("is_connecting", default=False)


def watch_sqlite(fence: Fence, importer: Importer) -> None:
    def watch(module: ModuleType) -> None:
        connect = module.connect

        @wraps(connect)
        def watched(database: Any, *arguments: Any, **keywords: Any) -> Any:
            path = _file_of(database)
            if path and not path.exists():  # Connecting would make the file.
                fence.file(path)
            # SQLite asks only as it prepares a statement, so none may be kept for later.
            keywords |= {"cached_statements": 0} if len(arguments) < 6 else {}
            if len(arguments) < 5:
                keywords["factory"] = _watching_backups(
                    keywords.get("factory", module.Connection), fence
                )
            token = _is_connecting.set(True)
            try:
                connection = connect(database, *arguments, **keywords)
            finally:
                _is_connecting.reset(token)
            connection.set_authorizer(_Authorizer(module, fence, path, connection))
            return connection

        module.connect = watched  # type: ignore[attr-defined]

    def on_connect(event: str, arguments: tuple[Any, ...]) -> None:
        """A connection that is made in another way has no authorizer, so it may write."""
        if not _is_connecting.get() and (path := _file_of(arguments[0])):
            fence.file(path)

    importer.after("sqlite3.dbapi2", watch)  # `sqlite3` takes its names from there.
    listen(["sqlite3.connect"], on_connect)


@cache
def _watching_backups(kind: type[Any], fence: Fence) -> type[Any]:
    """A backup writes to its target with no statement."""

    def backup(source: Any, target: Any, **options: Any) -> None:
        [(_, _, name), *_] = target.execute("pragma database_list").fetchall()
        if path := _file_of(name):
            fence.file(path)
        kind.backup(source, target, **options)

    return type(kind.__name__, (kind,), {"backup": backup, "__module__": kind.__module__})


class _Authorizer:
    """SQLite calls it for each thing that a statement would do."""

    def __init__(
        self, sqlite: ModuleType, fence: Fence, path: Path | None, connection: Any
    ) -> None:
        self._sqlite, self._fence, self._path = sqlite, fence, path
        self._attached: list[Path] = []
        self._existing: set[str] = set()
        with suppress(sqlite.Error), closing(connection.cursor()) as cursor:
            cursor.row_factory = None
            names = cursor.execute("select lower(name) from sqlite_master")
            self._existing = {name for (name,) in names}
        self._creating = self._codes("CREATE_TABLE CREATE_INDEX CREATE_VIEW CREATE_TRIGGER")
        self._changing = self._creating | self._codes(
            "INSERT UPDATE DELETE ALTER_TABLE CREATE_VTABLE ANALYZE "
            "DROP_TABLE DROP_INDEX DROP_VIEW DROP_TRIGGER DROP_VTABLE"
        )

    def __call__(
        self, action: int, name: str | None, value: str | None, schema: str, _: Any
    ) -> int:
        try:
            for path in self._written(action, name, value, schema):
                self._fence.file(path)
        except PermissionError:
            return int(self._sqlite.SQLITE_DENY)
        return int(self._sqlite.SQLITE_OK)

    def _written(
        self, action: int, spelt: str | None, value: str | None, schema: str | None
    ) -> list[Path]:
        sqlite, name = self._sqlite, (spelt or "").lower()
        if action == sqlite.SQLITE_ATTACH:
            # SQLite does not tell a name that is given as a parameter.
            path = _file_of("an attached database" if spelt is None else spelt)
            self._attached += [path] if path else []
            return [path] if path and spelt is not None and not path.exists() else []
        if action == sqlite.SQLITE_PRAGMA:
            is_write = name in _STORING and value is not None
        elif action in self._creating:  # With IF NOT EXISTS, it does nothing.
            is_write = name not in self._existing
        else:  # A change to the schema's own table comes with an action that says more.
            is_write = action in self._changing and name != "sqlite_master"
        # An R-Tree prepares the statements for its own tables even if it is only read.
        table, _, part = name.rpartition("_")
        is_rtree = {f"{table}_node", f"{table}_rowid"} <= self._existing
        if is_rtree and part in ("node", "rowid", "parent"):
            is_write = False
        if action == sqlite.SQLITE_ALTER_TABLE:
            schema = name
        if not is_write or schema == "temp":
            return []
        if schema in ("main", None):
            return [self._path] if self._path else []
        return self._attached

    def _codes(self, actions: str) -> set[int]:
        return {getattr(self._sqlite, f"SQLITE_{action}") for action in actions.split()}


def _file_of(database: Any) -> Path | None:
    """None for a database in memory, and for one that is opened for reading alone."""
    name = fsdecode(database)
    if name.startswith("file:"):
        name, _, query = unquote(name.removeprefix("file:")).partition("?")
        if not {"mode=memory", "mode=ro"}.isdisjoint(query.split("&")):
            return None
    return None if name in ("", ":memory:") else Path(name).resolve()
