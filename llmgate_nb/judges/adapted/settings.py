"""A metric's settings as plain data that is the same in every process, and free of keys."""

import inspect
import re
import sys
from collections.abc import Mapping
from enum import Enum
from typing import Any

from ...common.secrets import mentions_a_secret
from ..versions import version_of

# What changes from call to call without changing an answer.
_IGNORED = re.compile(
    r"(?i)headers$|^_?cache|rate_limit|^run_config$|^_preferred_method$|^__|^_abc_"
)
# All that is read of another library's object, such as a client.
_OF_A_CLIENT = (
    *("model", "model_name", "model_id", "name_or_path", "deployment_name", "model_kwargs"),
    *("temperature", "top_p", "seed", "max_tokens", "reasoning_effort"),
    *("client", "base_url", "openai_api_base", "host", "port", "path"),
)


def describe(value: Any, package: str, within: tuple[int, ...] = ()) -> Any:
    """Reads the objects of the tool's `package`, and the user's own, in full."""
    if value is None or isinstance(value, str | int | float | Enum):
        return repr(value)
    if isinstance(value, re.Pattern):
        return [repr(value.pattern), value.flags]
    if id(value) in within:
        return None

    def inner(part: Any) -> Any:
        return describe(part, package, (*within, id(value)))

    if isinstance(value, Mapping):
        return {str(k): inner(item) for k, item in value.items() if _counts(str(k))}
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(inner, value), key=repr)
    if isinstance(value, staticmethod | classmethod) or inspect.ismethod(value):
        return inner(value.__func__)
    if inspect.isfunction(value):
        plain = inspect.isfunction(inspect.unwrap(value)) and _top(value) != package
        return version_of(value) if plain else value.__qualname__
    if getattr(value, "__origin__", None):  # Literal["good", "bad"] and the like.
        return repr(value)
    if isinstance(value, type):
        fields = getattr(value, "model_fields", {})  # pydantic keeps them out of vars().
        asked = None
        if _is_users(value):
            asked = {n: [f.annotation, f.description, repr(f.metadata)] for n, f in fields.items()}
        own = [inner(vars(kind)) for kind in value.__mro__ if _is_users(kind)]
        return [value.__name__, inner(asked), own]
    kind = type(value)
    if _is_users(kind) or any(_top(base) == package for base in kind.__mro__):
        return [inner(kind), inner(getattr(value, "__dict__", {}))]
    known = {name: getattr(value, name, None) for name in _OF_A_CLIENT}
    return [kind.__name__, inner({name: v for name, v in known.items() if v is not None})]


def _counts(setting: str) -> bool:
    return not (_IGNORED.search(setting) or mentions_a_secret(setting))


def _top(thing: Any) -> str:
    return str(thing.__module__).partition(".")[0]


def _is_users(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    return _top(kind) not in sys.stdlib_module_names and not re.search("(site|dist)-packages", file)
