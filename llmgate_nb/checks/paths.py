"""RFC 9535 JSONPath queries."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from ..common.errors import LlmgateError
from ..common.jsontext import MAX_DEPTH, encode
from .patterns import searcher

if TYPE_CHECKING:
    from jsonpath_rfc9535 import JSONPathEnvironment

Steps = tuple[str | int, ...]  # A place in a JSON value, such as ("items", 0, "name").
Query = Callable[[Any], list[tuple[str, Steps, Any]]]

_KEYS_ONLY = re.compile(r"\$(\.[A-Za-z_][A-Za-z0-9_]*)*")
_ESCAPE_CLASS_OR_DOT = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|\.", re.DOTALL)


@lru_cache(maxsize=1024)
def compile_path(path: str) -> Query:
    """A function from a JSON value to what the path selects, each after its path and its steps."""
    if _KEYS_ONLY.fullmatch(path):
        return _by_keys(path)
    from jsonpath_rfc9535 import JSONPathError

    try:
        query = _environment().compile(path)
    except (JSONPathError, RecursionError) as error:
        raise LlmgateError(f"is not a JSONPath such as $.category: {error}") from None
    return lambda value: [
        (node.path(), node.location, node.value) for node in query.finditer(value)
    ]


def path_of(steps: Steps, *, any_index: bool = False) -> str:
    """The JSONPath of a place, such as `$.items[0].name`; with `any_index`, `$.items[*].name`."""
    path = "$"
    for step in steps:
        if isinstance(step, int):
            path += "[*]" if any_index else f"[{step}]"
        elif step.isidentifier():
            path += f".{step}"
        else:
            path += f"[{encode(step).decode()}]"
    return path


def _by_keys(path: str) -> Query:
    """The usual `$.a.b`, which a loop answers twenty times faster than the library."""
    keys = tuple(path.split(".")[1:])

    def select(value: Any) -> list[tuple[str, Steps, Any]]:
        for key in keys:
            if not isinstance(value, dict) or key not in value:
                return []
            value = value[key]
        return [(path, keys, value)]

    return select


@cache
def _environment() -> "JSONPathEnvironment":
    """The library's own `match` and `search` have no step limit, so they are replaced."""
    from iregexp_check import check
    from jsonpath_rfc9535 import JSONPathEnvironment
    from jsonpath_rfc9535.function_extensions import Match

    class Bounded(Match):
        def __init__(self, template: str) -> None:
            self.template = template

        def __call__(self, string: object, pattern: object) -> bool:
            if not (isinstance(string, str) and isinstance(pattern, str) and check(pattern)):
                return False
            # I-Regexp's dot also leaves out the carriage return.
            pattern = _ESCAPE_CLASS_OR_DOT.sub(
                lambda m: r"[^\r\n]" if m[0] == "." else m[0], pattern
            )
            return searcher(self.template.format(pattern))(string)

    environment = JSONPathEnvironment()
    environment.max_recursion_depth = MAX_DEPTH + 1
    environment.function_extensions.update(match=Bounded(r"\A(?:{})\z"), search=Bounded("{}"))
    return environment
