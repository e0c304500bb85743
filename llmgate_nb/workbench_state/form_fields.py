"""The keys of a check or a judge as the fields of a form, and back."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import NODEFAULT, UNSET
from msgspec import inspect as types

from ..common.errors import FieldError, LlmgateError
from ..common.jsontext import NotJson, as_text, encode, parse
from ..common.yaml_nodes import compose
from ..common.yaml_write import dump

_RANGE = re.compile(r"\s*(-?\d+)\s*(?:to|,|-)\s*(-?\d+)\s*")


class Field(NamedTuple):
    name: str
    shape: str  # flag, choice, text, prose, number, range, lines, values, value or yaml
    about: str
    default: Any
    options: list[str]
    rare: bool


def field_for(name: str, annotation: Any, default: Any, *, rare: bool) -> Field:
    info, about = types.type_info(annotation), ""
    while isinstance(info, types.Metadata | types.UnionType):
        if isinstance(info, types.Metadata):
            about, info = about or (info.extra_json_schema or {}).get("description", ""), info.type
        else:
            real = [t for t in info.types if not isinstance(t, types.NoneType)]
            info = next((t for t in real if isinstance(t, types.DictType)), real[0])
            if len(real) > 1 and any(isinstance(t, types.LiteralType) for t in real):
                info = types.AnyType()  # A word or a number, which no list of options can offer.
    shapes = {
        types.BoolType: "flag",
        types.LiteralType: "choice",
        types.StrType: "text",
        types.AnyType: "value",
    }
    shape = shapes.get(type(info), "yaml" if isinstance(info, types.DictType) else "number")
    if isinstance(info, types.ListType | types.VarTupleType):
        shape = "values" if isinstance(info.item_type, types.AnyType) else "lines"
    options = list(map(str, info.values)) if isinstance(info, types.LiteralType) else []
    default = None if default in (NODEFAULT, UNSET) else default
    return Field(name, shape, about, default, options, rare)


def typed_in(field: Field, keys: Mapping[str, Any]) -> str | bool:
    """What the form shows for a key."""
    if field.shape == "flag":
        return bool(keys.get(field.name, field.default))
    if field.name not in keys:
        return ""
    value = keys[field.name]
    if field.shape == "range":
        return " to ".join(map(str, value))
    if field.shape == "yaml":
        return dump(value).removesuffix("...\n").rstrip()
    if field.shape in ("lines", "values"):
        return "\n".join(map(_spelt if field.shape == "values" else str, value))
    return _spelt(value) if field.shape == "value" else as_text(value)


def read_fields(
    form: Sequence[Field], typed: Mapping[str, Any], was: Mapping[str, Any]
) -> dict[str, Any]:
    """`was` holds the keys before the edit. What was not retyped stays exactly."""
    keys = {}
    for field in form:
        text = typed.get(field.name, "")
        if field.name in was and text == typed_in(field, was):
            keys[field.name] = was[field.name]
        elif text != "":
            try:
                keys[field.name] = _read(field, text)
            except LlmgateError as error:
                raise FieldError(field.name, str(error)) from None
    return keys


def _read(field: Field, text: Any) -> Any:
    if field.shape == "yaml":
        return compose(text, "is not YAML or JSON, at line").json()
    if field.shape in ("lines", "values"):
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        return list(map(_value, lines)) if field.shape == "values" else lines
    if field.shape == "range":
        if not (ends := _RANGE.fullmatch(text)):
            raise LlmgateError("must be two whole numbers, such as 1 to 5")
        return [int(end) for end in ends.groups()]
    if field.shape == "number":
        try:
            return float(text) if "." in text or "e" in text else int(text)
        except ValueError:
            raise LlmgateError("must be a number") from None
    return _value(text) if field.shape == "value" else text


def _value(text: str) -> Any:
    """JSON if it is spelt exactly so, and else text: 3 is a number, "3" and 1.10 are text."""
    try:
        value = parse(text)
    except NotJson:
        return text
    return value if isinstance(value, str | dict | list) or as_text(value) == text else text


def _spelt(value: Any) -> str:
    return value if isinstance(value, str) and _value(value) == value else encode(value).decode()
