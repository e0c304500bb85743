"""OpenAI's chat completions, and those of the many servers that follow them."""

from typing import Any

from ....common.jsontext import show
from ..builder import Builder
from ..fields import Fields
from ..model import Note, UnknownShape


def completion(fields: Fields, out: Builder) -> bool:
    if "choices" not in fields:
        return False
    if failed(fields, out):
        return True
    choice = out.only(fields, "choices")
    if failed(choice, out):
        out.keep(fields)
        return True
    if "delta" in choice and "message" not in choice:
        raise UnknownShape("`delta` is one piece of a stream; record the whole reply")
    if "message" in choice:
        out.read(choice.take("message"), "message")
    else:
        out.start("assistant")
        out.content(choice.text("text"))
    out.finish(choice.take("finish_reason"))
    choice.allow("native_finish_reason stop_reason content_filter_results content_filter_result")
    out.close(choice)
    for server in fields.items("mcp_list_tools"):  # Groq's.
        out.conversation.listed_tools += Fields(server, "mcp_list_tools").items("tools")
        out.conversation.copies.append(Note(None, "mcp_list_tools", server))
    fields.allow(
        "moderation prompt_filter_results timings search_results x_groq usage_breakdown stats "
        "vertex_ai_safety_results vertex_ai_citation_metadata"
    )
    return True


def failed(fields: Fields, out: Builder) -> bool:
    """Whether the object holds an `error`. If so, the rest of it is no answer and is not read."""
    error = fields.take("error")
    if error:
        out.fail(error_text(error))
        out.keep(fields)
    return bool(error)


def error_text(error: Any) -> str:
    while isinstance(error, dict) and (inner := error.get("message") or error.get("error")):
        error = inner
    return f"the provider answered with the error {show(error, 200)}"


def error_body(fields: Fields, out: Builder) -> bool:
    """The body of a failed request, as most providers write it."""
    if fields.word("object") == "error":
        out.fail(error_text(fields.take("message")))
        out.keep(fields)
        return True
    is_message = "role" in fields or "content" in fields
    return isinstance(fields.peek("error"), dict) and not is_message and failed(fields, out)
