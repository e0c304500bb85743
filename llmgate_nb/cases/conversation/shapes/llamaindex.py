"""LlamaIndex's responses, and the blocks of its messages."""

from ..builder import Builder
from ..fields import Fields
from ..model import Text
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
    fields.allow("raw delta")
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
