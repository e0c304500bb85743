"""A message with a `role`, as OpenAI's chat API has it and most others have copied it."""

from typing import Any

from ....common.jsontext import show
from ..builder import Builder, call_id, role_named, tool_name
from ..failed_calls import is_marked_failed
from ..fields import Fields, data_in, snake
from ..model import Call, Refusal, Result, Role, Text, ToolKind, UnknownShape

CONTENT_KEYS = ("content", "parts", "blocks")
LIST_KEYS = ("messages", "conversations", "conversation", "contents", "message")
# Which of an app's agents wrote a message, as swarm and others add.
_AGENT_KEYS = ("sender", "author", "agent", "agent_name")
# Groq reports a built-in tool under another name than the one that enables it.
_GROQ_TOOLS = {"search": "web_search", "python": "code_interpreter", "visit": "visit_website"}
_GROQ_RESULTS = ("output", "search_results", "code_results", "browser_results")
_ATTACHMENTS = (
    *("image", "image_url", "input_image", "audio", "input_audio", "video", "video_url"),
    *("file", "input_file", "document", "document_url", "reference"),
)


def message(fields: Fields, out: Builder) -> bool:
    if "role" in fields:
        body(fields, out, role_named(fields.take("role")))
    elif any(key in fields for key in (*CONTENT_KEYS, "tool_calls", "function_call")):
        body(fields, out, "assistant")
    else:
        return False
    return True


def wrapper(fields: Fields, out: Builder) -> bool:
    """`{"messages": […]}`, as in a request, a training file or an agent's state."""
    key = next((key for key in LIST_KEYS if key in fields), None)
    if key is None:
        return False
    if "system" in fields:
        out.start("system")
        out.content(fields.take("system"), "system")
    out.read(fields.take(key), key)
    out.skip(fields, "tools")  # Definitions, which the assistant did not write.
    out.finish(fields.take("finish_reason"))
    out.answer_with(fields.take("structured_response"))
    fields.allow("tool_choice headers body")
    return True


def body(fields: Fields, out: Builder, role: Role) -> None:
    """Start a turn, and read all that a message may hold beside its role."""
    out.start(role)
    content = fields.take_one(*CONTENT_KEYS)
    if role == "tool" and not _has_result_parts(content):
        is_error = is_marked_failed(fields.source)
        out.add(Result(_joined(content), call_id(fields), tool_name(fields), is_error))
    else:
        out.content(content)
    if content is None and fields.peek("tool_calls") == []:
        out.add(Text(""))
    beside_content(fields, out)
    if "additional_kwargs" in fields:  # Where frameworks put the provider's own keys.
        extras = fields.inner("additional_kwargs")
        beside_content(extras, out)
        out.keep(extras)
    out.finish(fields.take("finish_reason"))
    if role == "assistant" and fields.word("status") == "incomplete":
        out.conversation.cut_off = True
    fields.allow("parsed images tool_name")
    for key in _AGENT_KEYS:
        if fields.word(key):
            fields.allow(key)


def beside_content(fields: Fields, out: Builder) -> None:
    for key in ("reasoning", "reasoning_content", "reasoning_details", "thinking"):
        out.think(fields.take(key))
    out.think(fields.take("thinking_blocks"))
    out.think(fields.text("tool_plan"))  # Cohere's.
    out.content(fields.items("reasoning_items") or None, "reasoning_items")  # LiteLLM's.
    for item in fields.items("executed_tools"):
        _executed_tool(Fields(item, "executed_tools"), out)
    if (refusal := fields.text("refusal")) and out.turn.refusal is None:
        out.add(Refusal(refusal))
    audio = fields.inner("audio")
    if (spoken := audio.text("transcript")) and not out.turn.text:
        out.add(Text(spoken))
    out.keep(audio)
    out.add_new([read_call(item, out, "tool_calls") for item in fields.items("tool_calls")])
    if legacy := fields.take("function_call"):
        out.add_new([read_call(legacy, out, "function_call")])


def _executed_tool(fields: Fields, out: Builder) -> None:
    """A tool that Groq ran by itself, with its result."""
    kind = fields.word("type")
    name, written = fields.text("name") or kind, data_in(fields.take("arguments"))
    if not name:
        raise UnknownShape(f"a call has no `type`: {show(fields.source)}")
    aliases = tuple(filter(None, (kind, _GROQ_TOOLS.get(kind), _GROQ_TOOLS.get(name))))
    out.add(Call(name, written, kind="built-in", aliases=aliases, source=fields.source))
    found = {key: fields.take(key) for key in _GROQ_RESULTS}
    out.add(Result({key: value for key, value in found.items() if value}))
    out.close(fields)


def read_call(item: Any, out: Builder, under: str) -> Call:
    """An item of `tool_calls`: a name and arguments, either bare or one level down."""
    outer = Fields(item, under)
    holder = next((key for key in ("function", "custom") if key in outer), None)
    fields = outer.inner(holder) if holder else outer
    kind: ToolKind = "custom" if holder == "custom" else "function"
    call = out.call(fields, kind, id=call_id(outer), failed=is_marked_failed(outer.source))
    out.skip(fields, "parsed_arguments")  # The SDK's copy of the arguments.
    out.close(fields)
    out.close(outer)
    return call


def part(fields: Fields, out: Builder) -> bool:
    kind = fields.word("type")
    if kind in ("text", "input_text", "output_text"):
        text = fields.text("text")
        if text is None:
            raise UnknownShape(f"a part lacks its `text`: {show(fields.source)}")
        out.add(Text(text))
        fields.allow("parsed parsed_output prompt_cache_breakpoint")
    elif kind == "refusal":
        out.add(Refusal(fields.text("refusal") or ""))
    elif kind in _ATTACHMENTS:
        out.attach(fields)
    else:
        return False
    return True


def _has_result_parts(content: Any) -> bool:
    """Otherwise the content of a tool's message is the tool's own data, whatever its shape."""

    def is_result(item: Any) -> bool:
        if not isinstance(item, dict):
            return False
        names = [str(item.get("type")), *(key for key in item if item[key])]
        marks = ("tool_result", "tool_call_response", "function_response", "tool_approval_response")
        return any(snake(name) in marks for name in names)

    return isinstance(content, list) and any(map(is_result, content))


def _joined(content: Any) -> Any:
    """A list of text parts as one text."""
    parts = content if isinstance(content, list) else []
    texts = [
        part.get("text")
        for part in parts
        if isinstance(part, dict) and part.keys() <= {"type", "block_type", "text"}
    ]
    if parts and len(texts) == len(parts) and all(isinstance(text, str) for text in texts):
        return "".join(map(str, texts))
    return content
