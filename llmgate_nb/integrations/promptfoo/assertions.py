"""One assertion as the keys of a check or, if a model grades it, of a rubric."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from ...checks.schemas import compile_schema
from ...common.jsontext import as_text, show
from .patterns import escape, translate
from .values import LeftBehind, comma_items, from_yaml, js_text, listed

CheckKeys = dict[str, Any]

_DIALECTS = {name: name for name in ("bigquery", "hive", "mysql", "redshift", "snowflake")}
_DIALECTS |= {"sqlite": "sqlite", "trino": "trino", "mariadb": "mysql"}
_DIALECTS |= {"postgresql": "postgres", "transactsql": "tsql"}
_DRAFT = "http://json-schema.org/draft-07/schema#"
_NAMED = ("properties", "patternProperties", "definitions", "$defs", "dependencies")
_DATA = ("const", "enum", "default", "examples")
DEFAULT_MODEL = "gpt-4.1-mini"
_AGREES = "The output's facts agree with this reference, though it may say more or less: {}"
CRITERIA = {
    "llm-rubric": "{}",
    "g-eval": "{}",
    "model-graded-closedqa": "{}",
    "factuality": _AGREES,
    "model-graded-factuality": _AGREES,
    "similar": "The output means much the same as one line of this: {}",
    "answer-relevance": "The output addresses what the input asks.",
    "context-faithfulness": "The passages support every claim in the output.",
    "context-relevance": "The passages bear on what the input asks.",
    "context-recall": "The passages hold the facts of this answer: {}",
}


def _text(value: Any) -> str:
    if value is None:
        raise LeftBehind("it has no `value`")
    return js_text(value)


def _equals(value: Any, _: Any) -> CheckKeys:
    if isinstance(value, dict | list) and not value:
        return {"type": "one-of", "value": [value]}  # As a cell, an empty one would be no argument.
    if isinstance(value, dict | list):
        return {"type": "equals", "value": value}
    if _text(value).lstrip().startswith(("{", "[")):
        # `equals` would compare such a cell as JSON, and so pass other spellings of it.
        return {"type": "levenshtein", "value": value, "max": 0}
    return {"type": "equals", "value": _text(value)}


def _contains(kind: str, value: Any, _: Any, *, ignore_case: bool = False) -> CheckKeys:
    if kind == "contains":
        needles = [_text(value)]
    else:
        items = value if isinstance(value, list) else comma_items(_text(value))
        needles = [_text(item) for item in items if item != "" or kind == "contains-any"]
    if not needles or "" in needles:
        raise LeftBehind("it seeks an empty text, which every output contains")
    if ignore_case and any("ß" in needle.lower() for needle in needles):
        # A pattern ignores case letter by letter, as promptfoo does; `contains` takes ß for ss.
        sought = [escape(needle) for needle in needles]
        every = "(?s)^" + "".join(f"(?=.*{needle})" for needle in sought)
        pattern = every if kind == "contains-all" else "|".join(sought)
        return {"type": "regex", "value": pattern, "ignore_case": True}
    value = needles[0] if kind == "contains" else needles
    return {"type": kind, "value": value, "ignore_case": ignore_case}


def _word_count(value: Any, _: Any) -> CheckKeys:
    bounds = value if isinstance(value, dict) else {"min": value, "max": value}
    texts = {key: _text(bound).strip() for key, bound in bounds.items()}
    if texts.keys() - {"min", "max"} or not all(map(str.isdecimal, texts.values())):
        raise LeftBehind(f"{show(value)} is neither a count nor `min` and `max`")
    return {"type": "word-count"} | {key: int(text) for key, text in texts.items()}


def _is_xml(value: Any, _: Any) -> CheckKeys:
    if isinstance(value, dict) and value.keys() == {"requiredElements"}:
        value = value["requiredElements"]
    if not value:
        return {"type": "is-xml"}
    paths = [
        _text(p).strip() for p in (value.split(",") if isinstance(value, str) else listed(value))
    ]
    if not all(re.fullmatch(r"[\w:.-]+", path) for path in paths):
        raise LeftBehind(f"{show(value)} names more than elements")
    return {"type": "is-xml", "value": [path.replace(".", "/") for path in paths]}


def _is_sql(value: Any, _: Any) -> CheckKeys:
    options = value or {}
    if not isinstance(options, dict) or options.keys() - {"databaseType"}:
        named = ", ".join(options) if isinstance(options, dict) else show(value)
        raise LeftBehind(f"only `databaseType` carries over, and it has {named}")
    database = _text(options.get("databaseType", "MySQL"))
    if database.lower() not in _DIALECTS:
        raise LeftBehind(f"there is no dialect for {database}")
    return {"type": "is-sql", "dialect": _DIALECTS[database.lower()]}


def _threshold(given: Any, default: float) -> float:
    if given is not None and (type(given) not in (int, float) or given < 0):
        raise LeftBehind(f"its threshold is {show(given)}, not a number from 0 up")
    return default if given is None else float(given)


# Each takes the assertion's value, filled in, and its threshold.
TYPES: dict[str, Callable[[Any, Any], CheckKeys]] = {
    "equals": _equals,
    **{
        prefix + kind: partial(_contains, kind, ignore_case=ignore_case)
        for kind in ("contains", "contains-any", "contains-all")
        for prefix, ignore_case in (("", False), ("i", True))
    },
    "starts-with": lambda value, _: {"type": "starts-with", "value": _text(value)},
    "regex": lambda value, _: {"type": "regex", "value": translate(_text(value))},
    "is-json": lambda value, _: (
        {"type": "json-schema"} | schema_keys(value, in_lists=False)
        if value
        else {"type": "is-json"}
    ),
    "contains-json": lambda value, _: (
        {"type": "contains-json"} | (schema_keys(value, in_lists=True) if value else {})
    ),
    "is-xml": _is_xml,
    "is-sql": _is_sql,
    "levenshtein": lambda value, threshold: {
        "type": "levenshtein",
        "value": _text(value),
        "max": int(_threshold(threshold, 5)),
    },
    "rouge-n": lambda value, threshold: {
        "type": "rouge-n",
        "value": _text(value),
        "min": _threshold(threshold, 0.75),
    },
    "word-count": _word_count,
    "is-refusal": lambda *_: {"type": "is-refusal", "broad": True},
    "is-valid-openai-tools-call": lambda *_: {"type": "tool-call"},
}


def rubric_keys(kind: str, value: Any, negate: bool, threshold: Any) -> dict[str, Any]:
    text = "\n".join(map(as_text, listed(value))).strip()
    if not text and "{}" in CRITERIA[kind]:
        raise LeftBehind("it has no `value`")
    criteria = CRITERIA[kind].format(text)
    keys = {"value": f"The following is not so: {criteria}" if negate else criteria}
    if threshold is not None:
        keys["why"] = f"In promptfoo it had the threshold {threshold}; here it passes or fails."
    return keys


def grading_model(provider: Any) -> str | None:
    """The model's name, if the provider is OpenAI's own."""
    if provider is None:
        return DEFAULT_MODEL
    name = provider
    if isinstance(provider, dict):
        elsewhere = re.search("apiBaseUrl|apiHost", as_text(provider.get("config")))
        name = None if elsewhere else provider.get("id")
    match = re.fullmatch(r"openai:(?:chat:|responses:)?(?!embedding)([^{]+)", as_text(name))
    return match[1] if match else None


def schema_keys(value: Any, *, in_lists: bool) -> dict[str, Any]:
    """The `value` and `strict` of a check, such that it reads the schema as promptfoo does.

    With `in_lists`, a list that holds a fitting object fits.
    """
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
