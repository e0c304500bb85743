"""Google's Gemini API, as its REST interface or its SDK spells it, and its Agent Development Kit."""

from typing import Any

from ....common.jsontext import show
from ..builder import Builder, call_id, is_cut_off
from ..failed_calls import is_marked_failed
from ..fields import Fields
from ..model import Call, Reasoning, Refusal, Result, Text, UnknownShape

_SEARCH = ("google_search_retrieval", "enterprise_web_search")


def response(fields: Fields, out: Builder) -> bool:
    if "candidates" not in fields and "prompt_feedback" not in fields:
        return False
    out.read(fields.items("automatic_function_calling_history"))
    if fields.peek("candidates"):
        answer = out.only(fields, "candidates")
        _candidate(answer, out)
        out.close(answer)
    else:  # The prompt itself was blocked.
        out.start("assistant")
        out.add(Refusal(""))
    fields.allow(
        "sdk_http_response create_time model_version model_status prompt_feedback usage_metadata parsed"
    )
    return True


def is_content(value: Any) -> bool:
    """Whether it is one of Gemini's messages, which a candidate has under `content`."""
    if not isinstance(value, dict):
        return False
    return value.get("role") == "model" or (value.get("role") == "user" and "parts" in value)


def _candidate(fields: Fields, out: Builder) -> None:
    content = fields.take("content")
    if content:
        out.read(content, "content")
    else:
        out.start("assistant")
    searches(fields, out)
    out.finish(fields.take("finish_reason"))
    fields.allow(
        "citation_metadata finish_message logprobs_result safety_ratings continuation_token"
    )


def searches(fields: Fields, out: Builder) -> None:
    """The provider's own tools leave no part, only a record of what they did."""
    grounding, fetched = fields.inner("grounding_metadata"), fields.take("url_context_metadata")
    if queries := grounding.take("web_search_queries"):
        out.add(Call("google_search", {"queries": queries}, kind="built-in", aliases=_SEARCH))
    if fetched:
        out.add(Call("url_context", fetched, kind="built-in"))
    if chunks := grounding.take("grounding_chunks"):
        out.add(Result(chunks))
    out.keep(grounding)


def part(fields: Fields, out: Builder) -> bool:
    if "type" in fields:
        return False
    if "text" in fields:
        text = fields.text("text") or ""
        out.add(Reasoning(text) if fields.peek("thought") is True else Text(text))
    elif "function_call" in fields:
        call = fields.inner("function_call")
        out.add(out.call(call))
        out.close(call)
    elif "function_response" in fields:
        result = fields.inner("function_response")
        answer = result.peek("response")
        is_error = isinstance(answer, dict) and bool(answer.get("error"))
        out.result(result, "response", is_error=is_error)
        result.allow("scheduling parts")
        out.close(result)
    elif "executable_code" in fields:
        out.add(Call("code_execution", fields.take("executable_code"), kind="built-in"))
    elif "tool_call" in fields:
        call = fields.inner("tool_call")
        name = call.text("tool_name", "tool_type") or "tool_call"
        aliases = ("google_search",) if name.startswith("GOOGLE_SEARCH") else ()
        out.add(Call(name.lower(), call.take("args"), call_id(call), "built-in", aliases=aliases))
        call.allow("tool_type")
        out.close(call)
    elif "code_execution_result" in fields or "tool_response" in fields:
        ran = fields.peek("code_execution_result")
        is_error = isinstance(ran, dict) and is_marked_failed(ran)
        out.result(fields, "code_execution_result", "tool_response", is_error=is_error)
    elif "inline_data" in fields or "file_data" in fields:
        out.attach(fields)
    elif "thought_signature" not in fields:
        return False
    fields.allow("part_metadata")
    return True


def adk_event(fields: Fields, out: Builder) -> bool:
    """ADK's response is one of Gemini's candidates with more keys, and an event has more again."""
    content = fields.peek("content")
    is_event = "invocation_id" in fields and "author" in fields
    if "role" in fields or not (is_event or "error_code" in fields or is_content(content)):
        return False
    if fields.peek("partial") is True:
        raise UnknownShape("`partial` marks one piece of a stream; leave such events out")
    code, problem = fields.take("error_code"), fields.take("error_message")
    if content or code or "finish_reason" in fields:  # Other events only change the state.
        _candidate(fields, out)
    if is_cut_off(code):
        out.finish(code)
    elif (code or problem) and not (out.conversation.turns and out.turn.refusal is not None):
        out.fail(f"the model stopped with {show(code)}: {show(problem, 200)}")
    out.note("error_message", problem)
    out.answer_with(fields.take("output"))
    fields.allow(
        "author actions branch node_info isolation_scope long_running_tool_ids model_version "
        "usage_metadata custom_metadata cache_metadata turn_complete_reason interaction_status"
    )
    return True


def adk_session(fields: Fields, out: Builder) -> bool:
    if "app_name" not in fields or "events" not in fields:
        return False
    out.read(fields.items("events"), "events")
    out.skip(fields, "app_name", "state")
    return True
