"""pydantic-ai's message history: requests to the model and its responses, each made of parts."""

from ..builder import Builder, call_id
from ..failed_calls import is_marked_failed
from ..fields import Fields
from ..model import Attachment, Result, Text

_SETTINGS = ("instruction-baseline", "compaction", "capability", "file")


def message(fields: Fields, out: Builder) -> bool:
    kind = fields.word("kind")
    if kind not in ("request", "response") or "parts" not in fields:
        return False
    out.start("assistant" if kind == "response" else "user")
    out.content(fields.items("parts"), "parts")
    out.finish(fields.take("finish_reason"))
    out.skip(fields, "instructions")  # The system prompt, which each request repeats.
    fields.allow(
        "kind model_name request_timestamp duration provider_url pricing_provider canonical_system "
        "workspace_ref history_digest failed_attempts"
    )
    return True


def run_result(fields: Fields, out: Builder) -> bool:
    if "_state" not in fields:
        return False
    state = fields.inner("_state")
    out.read(state.items("message_history"), "message_history")
    out.answer_with(fields.take("output"))
    out.skip(state, *state.source)
    fields.allow("_output_tool_name _traceparent_value")
    return True


def part(fields: Fields, out: Builder) -> bool:
    kind = fields.word("part_kind")
    if kind == "text":
        out.add(Text(fields.text("content") or ""))
    elif kind == "user-prompt":
        content = fields.take("content")
        for item in content if isinstance(content, list) else [content]:
            out.add(Text(item) if isinstance(item, str) else Attachment(item))
    elif kind == "system-prompt":
        out.add(Attachment(fields.take("content")))
        fields.allow("dynamic_ref scope")
    elif kind == "thinking":
        out.think(fields.take("content"))
    elif kind in ("tool-call", "builtin-tool-call"):
        out.add(out.call(fields, "function" if kind == "tool-call" else "built-in"))
    elif kind in ("tool-return", "builtin-tool-return", "retry-prompt", "retry-feedback"):
        content = fields.take("content")
        # With no tool's name, a retry asks for another answer, and no call has failed.
        is_error = "tool_name" in fields and is_marked_failed(fields.source)
        out.add(Result(content, call_id(fields), is_error=is_error))
        fields.allow("tool_name outcome retry answered_by")
    elif kind in _SETTINGS or kind.endswith("-delta"):
        out.attach(fields)
    else:
        return False
    fields.allow("part_kind tool_kind ui_visibility")
    return True
