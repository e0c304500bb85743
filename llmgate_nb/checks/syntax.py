"""Checks that a text is XML or SQL. Text that does not parse is a plain no."""

import logging
from itertools import pairwise
from typing import Annotated, Any, Literal

from msgspec import UNSET, UnsetType

from ..common.errors import LlmgateError, some
from ..common.jsontext import show
from .base import Ask, Check, ValueCheck, doc
from .text import Phrases
from .view import Unreadable, View

Dialect = Literal[
    "bigquery",
    "clickhouse",
    "databricks",
    "duckdb",
    "hive",
    "mysql",
    "oracle",
    "postgres",
    "redshift",
    "snowflake",
    "spark",
    "sqlite",
    "trino",
    "tsql",
]
MAX_SQL_DEPTH = 20
_STATEMENTS = (
    "Query Insert Update Delete Merge Create Alter Drop TruncateTable Grant Revoke Analyze Comment "
    "Show Describe Use Set Pragma Transaction Commit Rollback"
)
# sqlglot forgives a statement that lacks these parts.
_PARTS = {
    "Select": ("expressions",),
    "Update": ("expressions",),
    "Set": ("expressions",),
    "Delete": ("this",),
    "Insert": ("expression", "default", "source"),
    "Group": ("expressions", "all", "rollup", "cube", "grouping_sets"),
}
_ENDS_A_LIST = "COMMA R_PAREN SEMICOLON FROM WHERE GROUP_BY HAVING ORDER_BY LIMIT UNION"


class IsXml(ValueCheck, frozen=True, kw_only=True, tag="is-xml"):
    """The whole text is well-formed XML; with a `value`, it has each element, such as `order/item`.

    Args:
        value: The elements that it must have, each as names from the root.

    Example:
        >>> check = lg.checks.IsXml(value=["order/item"])
        >>> lg.assert_passes("<order><item/></order>", check)
        >>> lg.assert_passes("<order/>", check)
        Traceback (most recent call last):
        AssertionError: is-xml: output lacks order/item: "<order/>"
    """

    value: Phrases | UnsetType = UNSET
    _needs_value = False

    def _ask(self, value: Any) -> Ask:
        if bad := [path for path in value or () if not all(path.split("/")) or " " in path]:
            raise LlmgateError(f"holds {show(bad[0])}; write names from the root, as in order/item")
        return lambda view: not _xml_fault(view, value or [])

    def _reason(self, view: View, value: Any) -> str:
        return f"{view.name} {_xml_fault(view, value or []) or 'is XML'}: {view.quoted()}"


class IsSql(Check, frozen=True, kw_only=True, tag="is-sql"):
    """The whole text is one or more SQL statements, with no code fence or words around them.

    Args:
        dialect: The database whose syntax it must have: bigquery, clickhouse, databricks, duckdb,
            hive, mysql, oracle, postgres, redshift, snowflake, spark, sqlite, trino, tsql.

    Example:
        >>> check = lg.checks.IsSql(dialect="sqlite")
        >>> lg.assert_passes("SELECT id FROM orders", check)
        >>> lg.assert_passes("FROM orders", check)
        Traceback (most recent call last):
        AssertionError: is-sql: output is not SQL (it starts with FROM): "FROM orders"
    """

    dialect: Annotated[Dialect, doc("The database whose syntax it must have.")] = "postgres"

    def _ask(self, value: Any) -> Ask:
        # sqlglot warns of each statement that it does not know, quoting the output.
        logging.getLogger("sqlglot").setLevel(logging.ERROR)
        return lambda view: not _sql_fault(view.read(), self.dialect)

    def _reason(self, view: View, value: Any) -> str:
        fault = _sql_fault(view.read(), self.dialect)
        return f"{view.name} is {f'not SQL ({fault})' if fault else 'SQL'}: {view.quoted()}"


def _xml_fault(view: View, paths: list[str]) -> str | None:
    from xml.parsers import expat

    missing = {tuple(path.split("/")) for path in paths}
    deepest = max(map(len, missing), default=0)
    inside: list[str] = []

    def enter(name: str, _: object) -> None:
        inside.append(":".join(name.split("\1")[:0:-1]) or name)  # Namespace, name and prefix.
        if len(inside) <= deepest:
            missing.discard(tuple(inside))

    def doctype(_name: object, _system: object, _public: object, defines: int) -> None:
        if defines:
            raise Unreadable(
                f"{view.name} has definitions in its DOCTYPE, which could expand without bound"
            )

    parser = expat.ParserCreate(namespace_separator="\1")
    parser.namespace_prefixes = True
    parser.StartElementHandler = enter
    parser.EndElementHandler = lambda _: inside.pop()
    parser.StartDoctypeDeclHandler = doctype
    try:
        parser.Parse(view.read(), True)
    except expat.ExpatError as error:
        return f"is not XML ({error})"
    return f"lacks {some(sorted(map('/'.join, missing)))}" if missing else None


def _sql_fault(text: str, name: str) -> str | None:
    import sqlglot
    from sqlglot import exp

    dialect = sqlglot.Dialect.get_or_raise(name)
    try:
        tokens = dialect.tokenize(text)
        if fault := _token_fault([token.token_type.name for token in tokens], name):
            return fault
        parsed = dialect.parser().parse(tokens, text)
    except sqlglot.ParseError as error:
        near = error.errors[0]["highlight"] if error.errors else None
        return f"it breaks at {show(near, 30)}" if near else "it does not parse"
    except sqlglot.TokenError:
        return "a quote or a comment is not closed"
    statements = [node for node in parsed if node and not isinstance(node, exp.Semicolon)]
    known = tuple(getattr(exp, kind) for kind in _STATEMENTS.split())
    for statement in statements:
        if isinstance(statement, exp.Command):
            raise Unreadable(f"this form of {statement.name.upper()} is beyond the SQL parser")
        if not isinstance(statement, known):
            return "it holds something that is no statement"
        if broken := next(filter(_is_broken, statement.walk()), None):
            return f"its {broken.key.upper()} is not complete"
    return None if statements else "it has no statement"


def _is_broken(node: Any) -> bool:
    kind = type(node).__name__
    if type(node.parent).__name__ == "When":  # In a MERGE, statements have another shape.
        return False
    if kind == "Update" and any(part.key == "column" for part in node.expressions):
        return True
    if kind == "Tuple" and node.parent.key == "values":
        return any(part.key == "alias" for part in node.expressions)
    return kind in _PARTS and not any(map(node.args.get, _PARTS[kind]))


def _token_fault(kinds: list[str], dialect: str) -> str | None:
    """Slips that the parser would mend in silence. Its own limit on nesting moves with the stack."""
    depth = 0
    for kind, after in pairwise(["SEMICOLON", *kinds, "SEMICOLON"]):
        depth += (kind in ("L_PAREN", "CASE")) - (kind in ("R_PAREN", "END"))
        if depth > MAX_SQL_DEPTH:
            raise LlmgateError(f"SQL is nested more than {MAX_SQL_DEPTH} levels deep")
        may_trail = after == "FROM" and dialect in ("bigquery", "duckdb", "snowflake")
        if kind in ("COMMA", "ALIAS", "IN") and after in _ENDS_A_LIST.split():
            if not (may_trail and kind == "COMMA"):
                return "something is missing after a comma, AS or IN"
        elif after == "COMMA" and kind in ("L_PAREN", "SELECT", "SET", "GROUP_BY", "ORDER_BY"):
            return "a list starts with a comma"
        elif (kind, after) == ("SEMICOLON", "FROM") and dialect != "duckdb":
            return "it starts with FROM"
        elif kind == "ON" and after in _ENDS_A_LIST.split() and "JOIN" in kinds:
            return "a join's ON has no condition"
        elif kind == "ORDER_BY" and after in ("ASC", "DESC"):
            return "ORDER BY names nothing"
    return "a WHEN has no THEN" if kinds.count("WHEN") > kinds.count("THEN") else None
