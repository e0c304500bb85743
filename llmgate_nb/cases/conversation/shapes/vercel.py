"""The Vercel AI SDK: its model messages, its UI messages, and the result of `generateText`."""

from ..builder import Builder, call_id
from ..failed_calls import is_marked_failed
from ..fields import Fields
from ..model import Call

CALL_TYPES = ("tool-call",)
_ATTACHMENTS = (
    *("source", "source-url", "source-document"),
    *("tool-approval-request", "tool-approval-response"),
)


def result(fields: Fields, out: Builder) -> bool:
    if "steps" not in fields:
        return False
    for each in (Fields(item, "steps") for item in fields.items("steps")):
        _step(each, out)
        out.close(each)
    fields.allow("_output total_usage")
    return True


def step(fields: Fields, out: Builder) -> bool:
    """An item of `steps`, which the result of `streamText` has too."""
    is_step = all(key in fields for key in ("content", "finish_reason", "response"))
    if is_step:
        _step(fields, out)
    return is_step


def _step(fields: Fields, out: Builder) -> None:
    out.start("assistant")
    out.content(fields.items("content"))
    out.finish(fields.take("finish_reason"))
    out.skip(fields, "request", "response")  # The latter repeats every step so far.
    fields.allow("raw_finish_reason warnings experimental_context")


def part(fields: Fields, out: Builder) -> bool:
    kind = fields.word("type")
    if kind == "step-start":
        if out.turn.parts:
            out.start(out.turn.role)
    elif kind in CALL_TYPES:
        out.add(out.call(fields))
        fields.allow("title error tool_metadata")
    elif kind in ("tool-result", "tool-error"):
        out.result(fields, "output", "result", "error", "error_text")
        fields.allow("tool_name input args title tool_metadata")
    elif kind in _ATTACHMENTS or kind.startswith("data-"):
        out.attach(fields)
    elif kind == "tool-invocation":
        inner = fields.inner("tool_invocation")
        _invocation(inner, out, out.call(inner))
        out.close(inner)
    elif kind == "dynamic-tool":
        _invocation(fields, out, out.call(fields))
    elif kind.startswith("tool-"):
        written = fields.take_one("input", "raw_input")
        name, failed = kind.removeprefix("tool-"), is_marked_failed(fields.source)
        call = Call(name, written, call_id(fields), source=fields.source, failed=failed)
        _invocation(fields, out, call)
    else:
        return False
    return True


def _invocation(fields: Fields, out: Builder, call: Call) -> None:
    """In a UI message, one part holds a call and its result."""
    out.add(call)
    if any(key in fields for key in ("output", "result", "error_text")):
        out.result(fields, "output", "result", "error_text")
    fields.allow("title approval tool_metadata call_provider_metadata result_provider_metadata")
