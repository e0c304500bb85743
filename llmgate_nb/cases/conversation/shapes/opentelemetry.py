"""The parts of a message in OpenTelemetry's GenAI convention."""

from ..builder import Builder, call_id
from ..fields import Fields
from ..model import Call, Text


def part(fields: Fields, out: Builder) -> bool:
    kind = fields.word("type")
    if kind == "text" and "content" in fields and "text" not in fields:
        out.add(Text(fields.text("content") or ""))
    elif kind == "tool_call":  # LangChain's standard block is the same.
        out.add(out.call(fields))
    elif kind == "server_tool_call":
        written = fields.take_one("server_tool_call", "args")
        name = fields.text("name") or kind
        out.add(Call(name, written, call_id(fields), "built-in", source=fields.source))
    elif kind in ("tool_call_response", "server_tool_call_response"):
        out.result(fields, "response", "result", "server_tool_call_response")
    elif kind in ("blob", "uri"):
        out.attach(fields)
    else:
        return False
    return True
