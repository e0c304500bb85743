"""A schema as promptfoo's validator reads it, in terms that ours reads alike."""

from typing import Any

from ...checks.schemas import compile_schema
from ...common.jsontext import show
from .values import LeftBehind, from_yaml, listed

_DRAFT = "http://json-schema.org/draft-07/schema#"
_NAMED = ("properties", "patternProperties", "definitions", "$defs", "dependencies")
_DATA = ("const", "enum", "default", "examples")


def schema_keys(value: Any, *, in_lists: bool) -> dict[str, Any]:
    """The `value` and `strict` of a check. With `in_lists`, a list that holds a fitting object fits."""
    schema = from_yaml(value, "the schema") if isinstance(value, str) else value
    if not isinstance(schema, dict):
        raise LeftBehind(f"{show(value)} is no schema")
    draft = {"$schema": schema.get("$schema", _DRAFT)}
    schema = {key: item for key, item in schema.items() if key != "$schema"}
    if in_lists and schema.get("type") == "object" and "$id" not in schema:
        holder = {"type": "array", "contains": {"$ref": "#"}}
        return {"value": draft | {"anyOf": [_adapted(schema, "#/anyOf/0"), holder]}}
    schema = draft | _adapted(schema, "#")
    if "required" in schema and "type" not in schema:
        compile_schema(schema | {"type": "object"}, True)  # A misspelt keyword is still refused.
        return {"value": schema, "strict": False}
    return {"value": schema}


def _adapted(schema: Any, root: str) -> Any:
    if isinstance(schema, list):
        return [_adapted(item, root) for item in schema]
    if not isinstance(schema, dict):
        return schema
    keys = dict(schema)
    for key, item in schema.items():
        if key in _NAMED and isinstance(item, dict):
            keys[key] = {name: _adapted(inner, root) for name, inner in item.items()}
        elif key not in _DATA:
            keys[key] = _adapted(item, root)
    if "type" in keys and keys.pop("nullable", False) and "null" not in listed(keys["type"]):
        keys["type"] = [*listed(keys["type"]), "null"]
    if isinstance(reference := keys.get("$ref"), str):
        if reference == "#" or reference.startswith("#/"):
            keys["$ref"] = root + reference[1:]
        if len(keys) > 1:  # Draft 7 ignores the keywords beside it, but promptfoo applies them.
            keys["allOf"] = [*listed(keys.get("allOf")), {"$ref": keys.pop("$ref")}]
    return keys
