"""OpenAI's chat completions, which many servers copy, and the rows of its and Anthropic's batches."""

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
        out.fail(_error_text(error))
        out.keep(fields)
    return bool(error)


def _error_text(error: Any) -> str:
    while isinstance(error, dict) and (inner := error.get("message") or error.get("error")):
        error = inner
    return f"the provider answered with the error {show(error, 200)}"


def error_body(fields: Fields, out: Builder) -> bool:
    """The body of a failed request, as most providers write it."""
    if fields.word("object") == "error":
        out.fail(_error_text(fields.take("message")))
        out.keep(fields)
        return True
    is_message = "role" in fields or "content" in fields
    return isinstance(fields.peek("error"), dict) and not is_message and failed(fields, out)


def batch_row(fields: Fields, out: Builder) -> bool:
    if "status_code" in fields:
        _http_response(fields, out)
    elif "custom_id" not in fields or "role" in fields:
        return False
    elif failed(fields, out):
        pass
    elif "result" in fields:
        _anthropic_result(fields.inner("result"), out)
    elif "response" in fields:
        out.read(fields.take("response"), "response")
    else:
        out.fail("the batch row has no response")
    return True


def _http_response(fields: Fields, out: Builder) -> None:
    status, body = fields.take("status_code"), fields.take("body")
    if str(status) == "200":
        out.read(body, "body")
    else:
        out.fail(f"HTTP {status}: {_error_text(body)}")
        out.keep(fields)


def _anthropic_result(result: Fields, out: Builder) -> None:
    if result.word("type") == "succeeded":
        out.read(result.take("message"), "message")
    elif not failed(result, out):
        out.fail(f"the batch request ended as {result.word('type')}")
    out.close(result)
