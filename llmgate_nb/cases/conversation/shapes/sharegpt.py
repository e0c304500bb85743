"""ShareGPT's messages, `{"from": "gpt", "value": "Hello"}`, which training sets use."""

from typing import Any

from ....common.jsontext import NotJson, parse, show
from ..builder import Builder, role_named
from ..fields import Fields
from ..model import Result, UnknownShape
from . import chat


def message(fields: Fields, out: Builder) -> bool:
    if "from" not in fields or "role" in fields:
        return False
    speaker, value = fields.take("from"), fields.take("value")
    if speaker == "function_call":
        out.resume("assistant")
        for item in _calls(value):
            out.add(chat.read_call(item, out, "value"))
        return True
    out.start(role_named(speaker, "from"))
    if out.turn.role == "tool":
        out.add(Result(value))
    else:
        out.content(value, "value")
    chat.beside_content(fields, out)
    return True


def _calls(value: Any) -> list[Any]:
    try:
        calls = parse(value) if isinstance(value, str) else value
    except NotJson:
        raise UnknownShape(f"the `value` of a function call is not JSON: {show(value)}") from None
    return calls if isinstance(calls, list) else [calls]
