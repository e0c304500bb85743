"""LangChain's messages, as `model_dump`, `message_to_dict` or `dumpd` writes them."""

from ..builder import Builder, role_named
from ..fields import Fields
from ..model import Role
from . import chat, gemini

TYPES: dict[str, Role] = {
    "system": "system",
    "human": "user",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
    "tool": "tool",
    "function": "tool",
}


def message(fields: Fields, out: Builder) -> bool:
    kind = fields.word("type")
    if "lc" in fields and "kwargs" in fields:
        out.read(_typed(fields), "kwargs")
    elif kind in (*TYPES, "chat") and "data" in fields:
        out.read({"type": kind} | fields.inner("data").source, "data")
    elif kind in (*TYPES, "chat") and "content" in fields:
        role = role_named(fields.take("role")) if "role" in fields else TYPES.get(kind)
        _body(fields, out, role or role_named(None))
    else:
        return False
    return True


def _typed(fields: Fields) -> dict[str, object]:
    """LangChain.js leaves `type` out, and names the class in `id`."""
    path = fields.items("id")
    name = str(path[-1] if path else "").removesuffix("Chunk").removesuffix("Message")
    return {"type": name.lower()} | fields.inner("kwargs").source


def _body(fields: Fields, out: Builder, role: Role) -> None:
    chat.body(fields, out, role)
    # The model asked for these too, though LangChain could not parse them or has yet to join them.
    for key in ("invalid_tool_calls", "tool_call_chunks"):
        calls = [Fields(item, key) for item in fields.items(key)]
        out.add_new([out.call(call, failed=key == "invalid_tool_calls") for call in calls])
        for call in calls:
            call.allow("error")
            out.close(call)
    about = fields.inner("response_metadata")
    for key in ("finish_reason", "stop_reason", "done_reason"):
        out.finish(about.take(key))
    out.finish(about.inner("incomplete_details").take("reason"))
    gemini.searches(about, out)
    out.keep(about)
    fields.allow("usage_metadata artifact chunk_position")


def part(fields: Fields, out: Builder) -> bool:
    """LangChain's standard blocks. Those that it took over from a provider are read as theirs."""
    kind = fields.word("type")
    if kind in ("invalid_tool_call", "tool_call_chunk"):
        out.add(out.call(fields))
        fields.allow("error")
    elif kind == "non_standard":
        out.content([fields.take("value")], "value")
    elif kind == "reasoning_content":  # From Bedrock.
        out.think(fields.take("reasoning_content"))
    elif kind == "text-plain":
        out.attach(fields)
    else:
        return False
    return True
