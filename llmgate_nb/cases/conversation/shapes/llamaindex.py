"""LlamaIndex's responses, and the blocks of its messages."""

from ..builder import Builder
from ..failed_calls import is_marked_failed
from ..fields import Fields
from ..model import Result, Text
from . import chat

_ATTACHMENTS = ("image", "audio", "video", "document", "cache", "citable")


def response(fields: Fields, out: Builder) -> bool:
    if "additional_kwargs" not in fields or not ("message" in fields or "text" in fields):
        return False
    if "message" in fields:
        out.read(fields.take("message"), "message")
    else:
        out.start("assistant")
        out.content(fields.text("text"))
    extras = fields.inner("additional_kwargs")
    chat.beside_content(extras, out)
    out.keep(extras)
    if isinstance(raw := fields.peek("raw"), dict):
        choices = raw.get("choices")
        for holder in (raw, *(choices if isinstance(choices, list) else ())):
            about = Fields(holder, "raw")
            out.finish(about.take_one("finish_reason", "stop_reason", "done_reason"))
    fields.allow("raw delta")
    return True


def engine_response(fields: Fields, out: Builder) -> bool:
    """What a query engine, a chat engine or an agent returns."""
    if "current_agent_name" in fields:
        out.read(fields.take("response"), "response")
        chat.beside_content(fields, out)
        out.answer_with(fields.take("structured_response"))
        fields.allow("current_agent_name raw retry_messages")
    elif "source_nodes" in fields:
        out.start("assistant")
        for ran in (Fields(item, "sources") for item in fields.items("sources")):
            out.add(
                out.call(Fields({"name": ran.take("tool_name"), "input": ran.take("raw_input")}))
            )
            out.add(Result(dict(ran.rest()), is_error=is_marked_failed(ran.source)))
        if nodes := fields.take("source_nodes"):
            out.add(Result(nodes))
        out.content(fields.take("response"), "response")
    else:
        return False
    return True


def part(fields: Fields, out: Builder) -> bool:
    kind = fields.word("block_type")
    if kind == "text":
        out.add(Text(fields.text("text") or ""))
    elif kind == "thinking":
        out.think(fields.take("content"))
        fields.allow("additional_information")
    elif kind == "tool_call":
        out.add(out.call(fields))
    elif kind == "citation":
        out.content([fields.take("cited_content")], "cited_content")
        fields.allow("source title additional_location_info")
    elif kind in _ATTACHMENTS:
        out.attach(fields)
    else:
        return False
    fields.allow("block_type")
    return True
