"""The Vercel AI SDK: its model messages, its UI messages, and the result of `generateText`."""

from ..builder import Builder, call_id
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
    for step in (Fields(item, "steps") for item in fields.items("steps")):
        out.start("assistant")
        out.content(step.items("content"))
        out.finish(step.take("finish_reason"))
        out.skip(step, "request", "response")  # The latter repeats every step so far.
        step.allow("raw_finish_reason warnings experimental_context")
        out.close(step)
    fields.allow("_output total_usage")
    return True


def part(fields: Fields, out: Builder) -> bool:
    kind = fields.word("type")
    if kind == "step-start":
        if out.turn.parts:
            out.start(out.turn.role)
    elif kind in CALL_TYPES:
        out.add(out.call(fields))
        fields.allow("title error tool_metadata")
    elif kind in ("tool-result", "tool-error"):
        out.result(fields, "output", "result", "error")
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
        name = kind.removeprefix("tool-")
        _invocation(fields, out, Call(name, written, call_id(fields), source=fields.source))
    else:
        return False
    return True


def _invocation(fields: Fields, out: Builder, call: Call) -> None:
    """In a UI message, one part holds a call and its result."""
    out.add(call)
    if any(key in fields for key in ("output", "result", "error_text")):
        out.result(fields, "output", "result", "error_text")
    fields.allow("title approval tool_metadata call_provider_metadata result_provider_metadata")
