"""A version for a function that changes when the function is edited."""

import ast
import inspect
import re
import textwrap
from numbers import Number
from types import CodeType, FunctionType
from typing import Any

from ..common.errors import LlmgateError
from ..common.jsontext import fingerprint


def version_of(call: Any) -> str:
    """Covers its code, the constants that it reads, and the functions of its module that it calls."""
    if not isinstance(inspect.unwrap(call), FunctionType):
        raise LlmgateError(
            f"{call!r} is no plain function, so give it a version, such as version='1'"
        )
    return fingerprint(_describe(inspect.unwrap(call), set()))[:12]


def _describe(call: FunctionType, seen: set[FunctionType]) -> list[Any]:
    seen.add(call)
    used = {
        name: call.__globals__[name] for name in _names(call.__code__) if name in call.__globals__
    }
    used |= inspect.getclosurevars(call).nonlocals
    used |= {name: p.default for name, p in inspect.signature(call).parameters.items()}
    parts: list[Any] = [_source(call)]
    for name, found in sorted(used.items()):
        value = inspect.unwrap(found) if callable(found) else found
        if isinstance(value, FunctionType) and value.__module__ == call.__module__:
            if value not in seen:
                parts.append(_describe(value, seen))
        elif (constant := _constant(value)) is not None:
            parts.append([name, constant])
    return parts


def _constant(value: Any, depth: int = 0) -> str | None:
    if isinstance(value, str | Number):
        return repr(value)
    if isinstance(value, tuple | list | set | frozenset | dict) and depth < 20:
        items = [
            str(_constant(item, depth + 1))
            for item in (value.items() if isinstance(value, dict) else value)
        ]
        return fingerprint(sorted(items) if isinstance(value, set | frozenset) else items)
    return repr((value.pattern, value.flags)) if isinstance(value, re.Pattern) else None


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(c) for c in code.co_consts if isinstance(c, CodeType)))


def _source(call: FunctionType) -> Any:
    """The definition without decorators or comments; for a lambda or typed-in code, its bytecode."""
    try:
        [definition] = ast.parse(textwrap.dedent(inspect.getsource(call))).body
    except (OSError, SyntaxError, ValueError):
        definition = None
    if (
        isinstance(definition, ast.FunctionDef | ast.AsyncFunctionDef)
        and call.__name__ == definition.name
    ):
        definition.decorator_list = []
        return ast.unparse(definition)
    return _bytecode(call.__code__)


def _bytecode(code: CodeType) -> list[Any]:
    constants = [_bytecode(c) if isinstance(c, CodeType) else _constant(c) for c in code.co_consts]
    return [code.co_code.hex(), code.co_names, constants]
