"""The base of every record whose fields are its keys in a YAML file."""

from functools import cache
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import FieldInfo, force_setattr

from .errors import FieldError

Word = Annotated[str, Meta(min_length=1)]


class Spec(
    Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True, forbid_unknown_fields=True
):
    """Checks its fields' types when made, so that Python is as strict as the file."""

    def __post_init__(self) -> None:
        for name, field in fields(type(self)).items():
            value = getattr(self, name)
            if value is field.default:
                continue
            try:
                value = msgspec.convert(_ordinary(value), field.type)
            except msgspec.ValidationError as error:
                raise FieldError(name, complaint(error)) from None
            # msgspec knows a default by identity, and spelling one out must change no key or digest.
            force_setattr(self, name, field.default if value == field.default else value)


def _ordinary(value: Any) -> Any:
    """numpy's numbers and arrays as Python's, and a set in an order that no hash seed changes."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if isinstance(value, dict):
        return {key: _ordinary(item) for key, item in value.items()}
    return [_ordinary(item) for item in value] if isinstance(value, list | tuple) else value


@cache
def fields(kind: type[Struct]) -> dict[str, FieldInfo]:
    return {field.name: field for field in msgspec.structs.fields(kind)}


def type_name(kind: type[Struct]) -> str:
    """The word after `type:` in a file."""
    return str(kind.__struct_config__.tag)


def to_keys(spec: Spec, *, last: tuple[str, ...] = ()) -> dict[str, Any]:
    """The keys that differ from their defaults: `id` and `type` first, and `last` at the end."""
    keys = msgspec.to_builtins(spec)
    order = ["id", "type", *(key for key in keys if key not in last), *last]
    return {key: keys[key] for key in order if key in keys}


def complaint(error: msgspec.ValidationError) -> str:
    text = str(error).replace("`", "")
    if "length >= 1" in text:
        return "has an empty item" if " - at " in text else "is empty"
    return f"is not valid: {text[0].lower()}{text[1:]}"
