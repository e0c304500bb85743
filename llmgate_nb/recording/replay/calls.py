"""A call: one request that the app made to a service, and the reply that it got."""

import base64
import re
from email.message import Message
from typing import Any, NamedTuple
from urllib.parse import parse_qs

from msgspec import UNSET, Struct

from ...cases.case import Case
from ...cases.conversation import Usage
from ...common.errors import LlmgateError
from ...common.jsontext import leaves, parse
from .bodies import Body

# In place of a case's id, for the calls that a `function` app makes while it is imported.
STARTUP = ""
_EMBEDDING = re.compile(r"(?i)[/:](?:batch)?embed(?:dings|contents?)?/?\Z")


class Incoming(NamedTuple):
    """A request as it arrived. It holds credentials, so it is never stored."""

    service: str
    method: str
    path: str
    query: str
    headers: dict[str, str]  # Their names are in lower case.
    content: bytes


class Outgoing(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    content: bytes


class Request(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that a request is matched by. At most one of the last four fields holds its body."""

    service: str
    method: str
    path: str
    query: dict[str, Any] = {}
    json: Any = UNSET
    form: dict[str, Any] = {}
    text: str = ""
    base64: str = ""

    def __str__(self) -> str:
        return f"{self.method} {self.path} of {self.service}"


class Call(Struct, frozen=True, kw_only=True, omit_defaults=True):
    case: str
    request: Request
    status: int = 200
    headers: dict[str, str] = {}
    reply: Body
    ms: int
    usage: Usage | None = None
    # An equal request of this case was waiting at the same time, so either could get either reply.
    raced: bool = False


def is_embedding(request: Request) -> bool:
    return bool(_EMBEDDING.search(request.path))


def written_usage(calls: list[Call]) -> list[Usage]:
    """Of the calls in which a model wrote something. An embedding's tokens have another price."""
    return [
        usage
        for call in calls
        if not is_embedding(call.request)
        if (usage := call.usage) and (usage.finish_reason or usage.output_tokens is not None)
    ]


def builds_an_index(request: Request, case: Case) -> bool:
    """An app that embeds its documents on first use does so in whichever case comes first.

    So such a call belongs to no one case: any case may get its reply, and none counts its time.
    """
    if not is_embedding(request):
        return False
    embedded = "\n".join(leaves(request.json))
    return not any(text in embedded for text in leaves(case.input))


def request_of(incoming: Incoming) -> Request:
    return Request(
        service=incoming.service,
        method=incoming.method,
        path=incoming.path,
        query=_parameters(incoming.query),
        **_body(incoming),
    )


def _body(incoming: Incoming) -> dict[str, Any]:
    content, kind = incoming.content, Message()
    kind["content-type"] = incoming.headers.get("content-type", "")
    if boundary := kind.get_boundary():  # Clients draw a new one for each upload.
        content = content.replace(boundary.encode(), b"boundary")
    try:
        text = content.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(content).decode()}
    try:
        return {"json": parse(text)}  # curl and urllib call any body a form.
    except LlmgateError:
        is_form = kind.get_content_type() == "application/x-www-form-urlencoded"
        return {"form": _parameters(text)} if is_form else {"text": text}


def _parameters(query: str) -> dict[str, Any]:
    found = parse_qs(query, keep_blank_values=True, errors="backslashreplace")
    return {name: values[0] if len(values) == 1 else values for name, values in found.items()}
