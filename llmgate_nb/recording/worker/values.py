"""The arguments and results of the recipe's `functions`, as JSON. Nothing is ever pickled.

A result that JSON has no word for is `{"$type": NAME, "value": …}`. Restoring it imports the
class, and fills in its fields without running its constructor.
"""

import base64
import dataclasses
import datetime
import math
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import reduce
from importlib import import_module
from pathlib import PurePath
from typing import Any
from uuid import UUID

from ...common.errors import LlmgateError
from ...common.jsontext import encode_sorted
from .callers import is_users

_TYPE = "$type"
_SCALARS = (str, int, float, bool, Decimal, UUID, Enum, datetime.date)
_AS_TEXT = (Decimal, UUID, PurePath)
_TIMES = (datetime.date, datetime.time)
# What a framework hands to a tool, such as pydantic-ai's RunContext.
_CONTEXT = re.compile(r"(?:Context|ContextWrapper|Runtime)(?:\[.*)?\Z")


def stored(value: Any) -> Any:
    """A result, such that `restored` gives its equal."""
    kind = type(value)
    if value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return list(map(stored, value))
    if kind is dict and _TYPE not in value and all(type(key) is str for key in value):
        return {key: stored(item) for key, item in value.items()}
    content = _content(value, stored)
    if _class_named(name := _name_of(kind)) is not kind:
        raise LlmgateError(f"a {kind.__qualname__}, which is not at the top level of a module")
    return {_TYPE: name, "value": content}


def restored(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(restored, value))
    if not isinstance(value, dict):
        return value
    if _TYPE not in value:
        return {key: restored(item) for key, item in value.items()}
    if (kind := _class_named(value[_TYPE])) is None:
        raise LlmgateError(f"a {value[_TYPE]}, and there is no such class now")
    return _built(kind, restored(value["value"]))


def stored_error(error: Exception) -> dict[str, Any]:
    kind = next(each for each in type(error).__mro__ if _class_named(_name_of(each)) is each)
    members = {}
    for name, value in (vars(error) | {"args": error.args}).items():
        with suppress(LlmgateError):  # Such as a connection.
            members[name] = stored(value)
    return {"class": _name_of(kind), "text": str(error), "members": members}


def restored_error(value: dict[str, Any]) -> Exception:
    kind = _class_named(value["class"])
    if not (kind and issubclass(kind, Exception)):
        raise LlmgateError(f"a {value['class']}, and there is no such class now")

    def made_of(kind: Any) -> Exception:
        error: Exception = kind.__new__(kind)
        for name, member in restored(value["members"]).items():
            setattr(error, name, member)
        return error

    # Its way of making its text may need a member that could not be stored.
    with suppress(Exception):
        if str(error := made_of(kind)) == value["text"]:
            return error
    members = {"__str__": lambda _: value["text"], "__module__": kind.__module__}
    return made_of(type(kind.__name__, (kind,), members))


def compared(value: Any, project: str, within: tuple[int, ...] = ()) -> Any:
    """An argument as it is compared. Of a connection, a client or a function, only its class is."""

    def inner(part: Any) -> Any:
        return compared(part, project, (*within, id(value)))

    kind = type(value)
    if isinstance(value, Enum):
        return inner(value.value)
    if isinstance(value, str | PurePath):  # The project lies elsewhere on another machine.
        return str(value).replace(project, "<project>")
    if value is None or kind in (int, bool) or (kind is float and math.isfinite(value)):
        return value
    if id(value) in within:
        return f"<{kind.__qualname__}>"
    if isinstance(value, Mapping) and {"callbacks", "configurable"} <= value.keys():
        return "<RunnableConfig>"  # LangChain's context.
    if isinstance(value, Mapping):
        return {str(key): inner(item) for key, item in value.items()}
    if _is_resource(value):
        return f"<{kind.__qualname__}>"
    if hasattr(value, "SerializeToString"):  # A message of gRPC.
        return str(value)
    if is_users_class(kind) and hasattr(value, "__dict__") and _fields(value) is None:
        return inner(_public(vars(value)))
    return _content(value, inner)


def compared_self(value: Any, project: str) -> dict[str, Any]:
    """The fields of a value, and the numbers and short texts of the user's other objects."""
    if not is_users_class(type(value)):
        return {}
    members = _fields(value)
    if members is None:
        own = _public(getattr(value, "__dict__", {}))
        members = {n: v for n, v in own.items() if isinstance(v, _SCALARS) and len(str(v)) <= 200}
    found = {}
    for name, member in _public(members).items():
        with suppress(LlmgateError):
            found[name] = compared(member, project)
    return found


def _content(value: Any, inner: Callable[[Any], Any]) -> Any:
    if isinstance(value, Enum):
        return inner(value.value)
    if _is_numpy(type(value)):
        return {"dtype": str(value.dtype), "items": inner(value.tolist())}
    if (fields := _fields(value)) is not None:
        return inner(fields)
    if isinstance(value, (*_AS_TEXT, float)):
        return str(value)
    if isinstance(value, _TIMES):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if type(value) in (set, frozenset):
        return sorted(map(inner, value), key=encode_sorted)
    if type(value) in (tuple, list):
        return list(map(inner, value))
    if isinstance(value, dict) and type(value).__module__ in ("builtins", "collections"):
        return [[inner(key), inner(item)] for key, item in value.items()]
    raise LlmgateError(f"a {type(value).__qualname__}")


def _built(kind: Any, content: Any) -> Any:
    if _is_numpy(kind):
        array = import_module("numpy").array(content["items"], content["dtype"])
        return array if array.ndim else array[()]
    if hasattr(kind, "model_construct"):
        return kind.model_construct(**content)
    if hasattr(kind, "__fields_set__"):  # Pydantic 1.
        return kind.construct(**content)
    if dataclasses.is_dataclass(kind):
        value = object.__new__(kind)  # type: ignore[arg-type]
        for name, field in content.items():
            object.__setattr__(value, name, field)
        return value
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return kind(**content)
    if issubclass(kind, _TIMES):
        return kind.fromisoformat(content)
    if issubclass(kind, datetime.timedelta):
        return kind(seconds=content)
    if issubclass(kind, bytes):
        return base64.b64decode(content)
    if issubclass(kind, dict):
        (value := kind()).update(dict(content))
        return value
    if issubclass(kind, (*_AS_TEXT, Enum, float, tuple, set, frozenset)):
        return kind(content)
    raise LlmgateError(f"a {_name_of(kind)}, which is no value")


def _fields(value: Any) -> dict[str, Any] | None:
    """Those of a dataclass, a Pydantic model or a named tuple."""
    if hasattr(type(value), "model_construct"):
        names = [*type(value).model_fields, *(value.model_extra or ())]
    elif hasattr(type(value), "__fields_set__"):
        names = list(vars(value))
    elif dataclasses.is_dataclass(type(value)):
        names = [field.name for field in dataclasses.fields(value)]
    elif isinstance(value, tuple) and hasattr(value, "_fields"):
        names = list(value._fields)
    else:
        return None
    return {name: getattr(value, name) for name in names if hasattr(value, name)}


def _public(members: Mapping[str, Any]) -> dict[str, Any]:
    return {name: member for name, member in members.items() if not name.startswith("_")}


def _is_resource(value: Any) -> bool:
    kind = type(value)
    if callable(value) or (not is_users_class(kind) and _CONTEXT.search(kind.__name__)):
        return True
    can_be_closed = any(hasattr(kind, name) for name in ("close", "__exit__", "__aexit__"))
    return can_be_closed and _fields(value) is None


def is_users_class(kind: type) -> bool:
    return is_users(getattr(sys.modules.get(kind.__module__), "__file__", None) or "<none>")


def _is_numpy(kind: type) -> bool:
    return kind.__module__ == "numpy" and hasattr(kind, "tolist")


def _name_of(kind: type) -> str:
    # Python 3.13 has pathlib's classes in a private module.
    module = "pathlib" if kind.__module__.startswith("pathlib.") else kind.__module__
    return f"{module}:{kind.__qualname__}"


def _class_named(name: str) -> type | None:
    module, _, path = name.partition(":")
    with suppress(ImportError, AttributeError):
        if isinstance(found := reduce(getattr, path.split("."), import_module(module)), type):
            return found
    return None
