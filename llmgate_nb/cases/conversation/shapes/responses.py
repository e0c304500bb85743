"""OpenAI's Responses API, where calls and their results are items beside the messages."""

from ..builder import Builder, call_id
from ..failed_calls import is_marked_failed
from ..fields import Fields, is_metadata
from ..model import Call, Result, unversioned
from .openai import failed

_BUILT_INS = (
    *("web_search", "file_search", "computer", "code_interpreter", "image_generation", "shell"),
    *("local_shell", "apply_patch", "tool_search", "clock", "video_read", "video_metadata"),
)
CALL_TYPES = (
    *("function_call", "custom_tool_call", "mcp_call", "mcp_approval_request", "program"),
    *(f"{name}_call" for name in _BUILT_INS),
)
RESULT_TYPES = (*(f"{kind}_output" for kind in CALL_TYPES), "tool_search_output")
# A built-in call whose tool is declared under another name.
_DECLARED_AS = {"program": ("programmatic_tool_calling",), "video_metadata": ("video_read",)}
_BOOKKEEPING = (
    *("mcp_approval_response", "compaction", "compaction_trigger", "item_reference"),
    *("reasoning_deadline", "current_time_reminder"),
)
# A response repeats these settings of its request.
_REQUEST = """
    instructions tools tool_choice text reasoning prompt conversation truncation user image
    safety_identifier prompt_cache_key prompt_cache_options prompt_cache_retention access_programs
"""


def response(fields: Fields, out: Builder) -> bool:
    has_items = isinstance(fields.peek("output"), list) and fields.word("type") not in RESULT_TYPES
    if fields.word("object") != "response" and not has_items:
        return False
    if failed(fields, out):
        return True
    out.read(fields.items("output"), "output")
    if (status := fields.word("status")) in ("failed", "cancelled", "queued", "in_progress"):
        out.fail(f"the response is {status}")
    details = fields.inner("incomplete_details")
    out.finish(details.take("reason"))
    out.close(details)
    if filters := fields.items("content_filters"):  # Azure's.
        out.note("content_filters", filters)
        if any(Fields(item, "content_filters").peek("blocked") for item in filters):
            out.finish("content_filter")
    out.skip(fields, *_REQUEST.split())
    if fields.peek("output_text") == out.conversation.last_text("assistant"):
        fields.take("output_text")  # The JavaScript SDK's copy.
    fields.allow("moderation tool_usage billing prompt_cache_diagnostics input_transformations")
    return True


def item(fields: Fields, out: Builder) -> bool:
    kind = fields.word("type")
    if kind in RESULT_TYPES:
        out.start("tool")
    elif kind in (*CALL_TYPES, *_BOOKKEEPING, "mcp_list_tools", "reasoning"):
        out.resume("assistant")
    else:
        return False
    return part(fields, out)


def part(fields: Fields, out: Builder) -> bool:
    """LangChain keeps these items as parts of one message."""
    kind = fields.word("type")
    if kind in ("function_call", "custom_tool_call"):
        namespace = fields.text("namespace")
        out.add(
            out.call(fields, "function" if kind == "function_call" else "custom", server=namespace)
        )
        out.skip(fields, "parsed_arguments")
    elif kind in ("mcp_call", "mcp_approval_request"):
        server, is_request = fields.text("server_label"), kind == "mcp_approval_request"
        out.add(out.call(fields, server=server, aliases=("mcp",), needs_approval=is_request))
        if "output" in fields or "error" in fields:
            out.result(fields, "output", "error")
    elif kind in CALL_TYPES:
        _built_in(fields, out)
    elif kind in RESULT_TYPES:
        out.result(fields, "output", "result", "tools")
        fields.allow("acknowledged_safety_checks execution namespace")
    elif kind == "reasoning":
        for key in ("summary", "content", "reasoning", "text"):
            out.think(fields.take(key))
        fields.allow("encrypted_content")
    elif kind == "mcp_list_tools":
        out.conversation.listed_tools += fields.items("tools")
        fields.allow("server_label error")
    elif kind in _BOOKKEEPING:
        if kind == "mcp_approval_response" and fields.peek("approve") is not True:
            out.conversation.denied.append(fields.word("approval_request_id"))
        out.keep(fields)
    else:
        return False
    return True


def _built_in(fields: Fields, out: Builder) -> None:
    """Each has keys of its own, which are its arguments unless they hold what it found."""
    name, id = unversioned(fields.word("type")), call_id(fields)
    found = fields.take_one("results", "result", "outputs")
    rest = dict(fields.rest())
    for key, value in rest.items():
        out.note(key, value)
    arguments = {key: value for key, value in rest.items() if not is_metadata(key)}
    aliases = _DECLARED_AS.get(name, ())
    failed = is_marked_failed(fields.source)
    out.add(
        Call(name, arguments, id, "built-in", aliases=aliases, source=fields.source, failed=failed)
    )
    if found is not None:
        out.add(Result(found, id))
