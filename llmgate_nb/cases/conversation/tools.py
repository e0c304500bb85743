"""The tools on offer, from their definitions in any of the shapes that we read."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...common.errors import LlmgateError
from ...common.jsontext import parse_cell, same, show
from .fields import Fields, holds_nothing, is_metadata, snake, unknown_key
from .model import Call, ToolKind, UnknownShape, unversioned

_SCHEMA_KEYS = ("parameters", "input_schema", "parameters_json_schema", "args_schema")
_RESULT_SCHEMAS = ("output_schema", "return_schema", "response", "response_json_schema")
_SETTINGS = (
    *(*_RESULT_SCHEMAS, "description", "title", "strict", "format", "icons"),
    *("behavior", "allowed_callers", "input_examples"),
    *("kind", "tool_kind", "ui_visibility", "execution", "_meta"),
)
_SCHEMA_WORDS = (
    "properties",
    "$ref",
    "anyOf",
    "oneOf",
    "allOf",
    "required",
    "additionalProperties",
)
_GEMINI_BUILT_INS = (
    *("google_search", "google_search_retrieval", "enterprise_web_search", "google_maps"),
    *("code_execution", "url_context", "file_search", "retrieval", "computer_use"),
)
_GEMINI_KEYWORDS = {"defs": "$defs", "ref": "$ref"}
_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_DATA = ("const", "enum", "default", "example", "examples")


class ToolDefinition(NamedTuple):
    name: str
    kind: ToolKind = "function"
    schema: Any = None  # Of a function's arguments. None where the definition gives none.
    server: str | None = None
    whole_server: bool = False  # It stands for every tool of an MCP server, and has its name.

    def takes(self, call: Call) -> bool:
        if self.whole_server:
            return call.server == self.server
        if self.server and call.server and self.server != call.server:
            return False
        return call.name == self.name or (self.kind == "built-in" and call.goes_by(self.name))


def read_tools(cell: Any) -> list[ToolDefinition]:
    """Raises LlmgateError for a definition that might hold a schema which we cannot see."""
    try:
        tools = list(_tools(_decoded(cell)))
    except UnknownShape as error:
        raise LlmgateError(f"its `tools` cell cannot be read: {error}") from None
    firsts: dict[tuple[str, str | None], ToolDefinition] = {}
    for tool in tools:
        if not same(firsts.setdefault((tool.name, tool.server), tool).schema, tool.schema):
            raise LlmgateError(f"its `tools` cell defines {show(tool.name)} in two ways")
    return list(firsts.values())


def tool_for(
    call: Call, tools: Sequence[ToolDefinition], listed: Sequence[Any] = ()
) -> ToolDefinition | None:
    """The tool that a call is to. An MCP tool gets its schema from what its server `listed`."""
    tool = next((tool for tool in tools if tool.takes(call)), None)
    if tool and tool.server and tool.schema is None and listed:
        return next((t for t in _tools(list(listed)) if t.name == call.name), None)
    return tool


def _decoded(cell: Any) -> Any:
    return parse_cell(cell) if isinstance(cell, str) else cell


def _tools(value: Any, server: str | None = None) -> Iterator[ToolDefinition]:
    if isinstance(value, list):
        for item in value:
            yield from _tools(item, server)
        return
    fields = Fields(value)
    kind = fields.word("type")
    if holder := next((key for key in ("function", "custom", "tool_spec") if key in fields), None):
        yield _function(
            fields.inner(holder), "custom" if holder == "custom" else "function", server
        )
        _refuse_unknown(fields)
    elif kind in ("mcp", "mcp_toolset"):
        yield from _mcp_server(fields)
    elif "tools" in fields:  # OpenAI's namespace, or Bedrock's toolConfig.
        yield from _tools(fields.items("tools"), fields.word("name") or None)
    elif kind and kind not in ("function", "custom") and not _has_schema(fields):
        yield ToolDefinition(fields.word("name") or unversioned(kind), "built-in")
        if kind != "tool_search":
            _refuse_schemas(fields)
    elif "name" in fields:
        is_custom = kind == "custom" and not _has_schema(fields)
        yield _function(fields, "custom" if is_custom else "function", server)
    elif "system_tool" in fields:
        yield ToolDefinition(fields.inner("system_tool").word("name"), "built-in")
    elif "cache_point" not in fields:
        yield from _by_key(fields)


def _has_schema(fields: Fields) -> bool:
    return fields.word("type") != "tool_search" and any(key in fields for key in _SCHEMA_KEYS)


def _by_key(fields: Fields) -> Iterator[ToolDefinition]:
    """Gemini's `Tool`, or the Vercel AI SDK's object with a key for each tool."""
    if not fields.source:
        raise UnknownShape("{} is no tool")
    for key, value in fields.source.items():
        if value is None:
            continue
        if snake(key) == "function_declarations":
            yield from _tools(value)
        elif snake(key) in _GEMINI_BUILT_INS and not _has_schema(Fields(value, key)):
            yield ToolDefinition(snake(key), "built-in")
        elif isinstance(value, dict) and _has_schema(Fields(value)):
            yield _function(Fields(value | {"name": key}), "function", None)
        else:
            raise unknown_key(key, value)


def _mcp_server(fields: Fields) -> Iterator[ToolDefinition]:
    server = fields.text("server_label", "mcp_server_name") or "mcp"
    allowed = fields.take("allowed_tools")
    names = allowed.get("tool_names") if isinstance(allowed, dict) else allowed
    if names is None:
        yield ToolDefinition(server, server=server, whole_server=True)
    elif isinstance(names, list):
        yield from (ToolDefinition(str(name), server=server) for name in names)
    else:
        raise UnknownShape(f"`allowed_tools` is {show(allowed)}, not a list")


def _function(fields: Fields, kind: ToolKind, server: str | None) -> ToolDefinition:
    name = fields.text("name")
    if not name:
        raise UnknownShape(f"a tool has no `name`: {show(fields.source)}")
    schema = _schema(fields.take_one(*_SCHEMA_KEYS), name)
    # Beside a schema, a key of the team's own is harmless. Without one, it may be the schema.
    if not schema or any(not holds_nothing(fields.peek(key)) for key in _SCHEMA_KEYS):
        _refuse_unknown(fields)
    return ToolDefinition(name, kind, schema, server)


def _refuse_unknown(fields: Fields) -> None:
    for key, value in fields.rest():
        is_known = snake(key) in _SETTINGS or is_metadata(snake(key))
        if not is_known or (snake(key) not in _RESULT_SCHEMAS and _holds_schema(value)):
            raise unknown_key(key, value)


def _refuse_schemas(fields: Fields) -> None:
    for key, value in fields.rest():
        if _holds_schema(value):
            raise unknown_key(key, value)


def _holds_schema(value: Any) -> bool:
    return isinstance(value, dict) and (
        "properties" in value or any(map(_holds_schema, value.values()))
    )


def _schema(given: Any, tool: str) -> Any:
    schema = _decoded(given)
    if isinstance(schema, dict):  # Bedrock and the Vercel AI SDK wrap it.
        wrapper = next((key for key in ("json", "jsonSchema") if key in schema), None)
        schema = _decoded(schema[wrapper]) if wrapper else schema
    if schema is None or schema == {} or isinstance(schema, bool):
        return schema
    # A validator skips keys that it does not know, so these would let any arguments pass.
    is_schema = isinstance(schema, dict) and "def" not in schema and "_def" not in schema
    if not is_schema or not (
        isinstance(schema.get("type"), str | list) or any(key in schema for key in _SCHEMA_WORDS)
    ):
        raise UnknownShape(f"the arguments of {show(tool)} are not a JSON Schema: {show(schema)}")
    return _standard(schema)


def _standard(schema: Any) -> Any:
    """JSON Schema, from the dialect of Gemini's and Ollama's SDKs.

    They write a null for each keyword that is not set. Gemini's also has keywords in snake case,
    types in capitals, limits as text, and `nullable`.
    """
    if isinstance(schema, list):
        return list(map(_standard, schema))
    if not isinstance(schema, dict):
        return schema
    standard = {}
    for key, value in schema.items():
        first, *others = key.split("_")
        word = _GEMINI_KEYWORDS.get(key) or first + "".join(map(str.title, others))
        if value is None and word != "const":
            continue
        if word in _NAMED_SCHEMAS and isinstance(value, dict):
            value = {name: _standard(inner) for name, inner in value.items()}
        elif word == "type" and isinstance(value, str):
            value = value.lower()
        elif word == "$ref" and isinstance(value, str):
            value = value.replace("#/defs/", "#/$defs/")
        elif word.startswith(("min", "max")) and isinstance(value, str) and value.isdecimal():
            value = int(value)
        elif word not in _DATA:
            value = _standard(value)
        standard[word] = value
    if standard.pop("nullable", False) is True:
        return {"anyOf": [standard, {"type": "null"}]} | _definitions(standard)
    return standard


def _definitions(schema: dict[str, Any]) -> dict[str, Any]:
    return {key: schema[key] for key in ("$defs", "definitions") if key in schema}
