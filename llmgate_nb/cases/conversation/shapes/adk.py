"""Google's Agent Development Kit: a model's response, an event, and a session of events."""

from ....common.jsontext import show
from ..builder import Builder, is_cut_off
from ..fields import Fields
from ..model import UnknownShape
from . import gemini


def event(fields: Fields, out: Builder) -> bool:
    """A response is one of Gemini's candidates with more keys, and an event has more again."""
    content = fields.peek("content")
    is_event = "invocation_id" in fields and "author" in fields
    if "role" in fields or not (is_event or "error_code" in fields or gemini.is_content(content)):
        return False
    if fields.peek("partial") is True:
        raise UnknownShape("`partial` marks one piece of a stream; leave such events out")
    code, problem = fields.take("error_code"), fields.take("error_message")
    if content or code or "finish_reason" in fields:  # Other events only change the state.
        gemini.candidate(fields, out)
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


def session(fields: Fields, out: Builder) -> bool:
    if "app_name" not in fields or "events" not in fields:
        return False
    out.read(fields.items("events"), "events")
    out.skip(fields, "app_name", "state")
    return True
