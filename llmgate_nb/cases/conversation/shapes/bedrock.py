"""Amazon Bedrock's Converse API, where a part is an object with one key that names its kind."""

from ..builder import Builder
from ..fields import Fields

_ATTACHMENTS = (
    "image",
    "document",
    "video",
    "audio",
    "guard_content",
    "cache_point",
    "search_result",
)


def response(fields: Fields, out: Builder) -> bool:
    if not isinstance(fields.peek("output"), dict):
        return False
    out.read(fields.take("output"), "output")
    out.finish(fields.take("stop_reason"))
    fields.allow(
        "response_metadata metrics additional_model_response_fields trace performance_config $metadata"
    )
    return True


def batch_row(fields: Fields, out: Builder) -> bool:
    if "model_output" not in fields:
        return False
    out.skip(fields, "model_input")
    out.read(fields.take("model_output"), "modelOutput")
    return True


def part(fields: Fields, out: Builder) -> bool:
    """Its text parts are the same as Gemini's."""
    if "tool_use" in fields:
        inner = fields.inner("tool_use")
        out.add(out.call(inner))
    elif "tool_result" in fields:
        inner = fields.inner("tool_result")
        out.result(inner, "content")
    elif "reasoning_content" in fields:
        inner = fields.inner("reasoning_content")
        out.think(inner.take_one("reasoning_text", "text"))
        inner.allow("redacted_content")
    elif "citations_content" in fields:
        inner = fields.inner("citations_content")
        out.content(inner.items("content"))
    elif "text" not in fields and any(key in fields for key in _ATTACHMENTS):
        out.attach(fields)
        return True
    else:
        return False
    out.close(inner)
    return True
