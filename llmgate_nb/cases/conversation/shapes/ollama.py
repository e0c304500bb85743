"""Ollama's own API: the responses of `chat` and of `generate`."""

from ..builder import Builder
from ..fields import Fields
from ..model import UnknownShape


def response(fields: Fields, out: Builder) -> bool:
    if "done" not in fields or not ("message" in fields or "response" in fields):
        return False
    if fields.take("done") is False:
        raise UnknownShape(
            "`done` is false, so this is one piece of a stream; record the whole reply"
        )
    if "message" in fields:
        out.read(fields.take("message"), "message")
    else:
        out.start("assistant")
        out.think(fields.text("thinking"))
        out.content(fields.text("response"))
    out.finish(fields.take("done_reason"))
    fields.allow("context image")
    return True
