"""Anthropic's Messages API."""

from ..builder import Builder, role_named
from ..fields import Fields
from . import chat

CALL_TYPES = ("tool_use", "server_tool_use", "mcp_tool_use")
_ATTACHMENTS = ("search_result", "container_upload", "redacted_thinking", "fallback")


def message(fields: Fields, out: Builder) -> bool:
    if "stop_reason" not in fields or "role" not in fields:
        return False
    chat.body(fields, out, role_named(fields.take("role")))
    out.finish(fields.take("stop_reason"))
    fields.allow(
        "stop_sequence stop_details container context_management diagnostics input_transformations"
    )
    return True


def part(fields: Fields, out: Builder) -> bool:
    kind = fields.word("type")
    if kind in CALL_TYPES:
        _call(fields, out)
    elif kind.endswith("tool_result"):
        out.result(fields, "content", "output")
    elif kind == "thinking":  # Mistral's holds a list of parts.
        out.think(fields.take("thinking"))
    elif kind == "mcp_tool_listing":
        out.conversation.listed_tools += fields.items("tools")
        fields.allow("mcp_server_name")
    elif kind in _ATTACHMENTS:
        out.attach(fields)
    else:
        return False
    return True


def _call(fields: Fields, out: Builder) -> None:
    # After a stream, LangChain leaves `input` empty and keeps the arguments as text.
    if streamed := fields.text("partial_json"):
        fields.source = fields.source | {"input": fields.peek("input") or streamed}
    if fields.word("type") == "server_tool_use":
        # The tool `code_execution` is called as `bash_code_execution`, among other names.
        aliases = ("code_execution",) if fields.word("name").endswith("code_execution") else ()
        out.add(out.call(fields, "built-in", aliases=aliases))
    else:
        out.add(out.call(fields, server=fields.text("server_name", "toolset_name")))
