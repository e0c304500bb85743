"""Keep credentials out of all that is stored."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from msgspec.structs import replace

from ...common.calling import spellings
from ...common.errors import LlmgateError
from ...common.jsontext import encode, fingerprint, parse
from .calls import Incoming, Request, request_of
from .environment import PLACEHOLDER

_SECRET_HEADER = re.compile(r"(?:authorization|cookie|key|token|secret|password)\Z")
_SECRET_FIELD = re.compile(
    r"(?i)(?:.*[_.-])?(?:(?:api|access|auth|app|secret|subscription|client|refresh|security)"
    r"[_-]?(?:key|token|secret)|secret|password|passwd|credential|authorization)|auth|id_?token"
)
# These may also name something that is no secret, such as a document. A long value is stored as
# its hash, which gives no key away and still tells two documents apart.
_MAYBE_SECRET_IN_ADDRESS = re.compile(r"(?i)key|token|code|appid|sig|(?:.*-)?signature")
_HASHED = "llmgate-hash-"
_LONG_WORD = re.compile(rf"(?!{_HASHED}|{PLACEHOLDER})\S{{12,}}")
_LOOKS_RANDOM = re.compile(rf"(?!{_HASHED})(?=.*\d)\S{{12,}}")


def is_secret_field(name: str) -> bool:
    return bool(_SECRET_FIELD.fullmatch(name))


class Scrubber:
    """Replaces each credential with what the app has in its place in a gate, so requests match."""

    def __init__(self, stand_ins: Mapping[str, str]) -> None:
        self._stand_ins = stand_ins

    def request(self, incoming: Incoming) -> Request:
        path, query = (self._bytes(text.encode()) for text in (incoming.path, incoming.query))
        content = self._bytes(incoming.content)
        request = request_of(
            incoming._replace(path=path.decode(), query=query.decode(), content=content)
        )
        return replace(
            request,
            query=self._fields(request.query, in_address=True),
            form=self._fields(request.form, in_address=True),
            json=self._fields(request.json),
        )

    def reply(self, content: bytes, to: Incoming) -> bytes:
        """A service may echo a key that it was sent, or give out a token."""
        sent = {
            word: PLACEHOLDER
            for name, value in to.headers.items()
            if _SECRET_HEADER.search(name)
            for word in re.findall(r"[^\s;=]{16,}", value)
        }
        sent |= {
            value: PLACEHOLDER
            for name, value in parse_qsl(to.query)
            if _SECRET_FIELD.fullmatch(name)
        }
        content = self._bytes(content, sent)
        try:
            value = parse(content.decode())
        except (LlmgateError, UnicodeDecodeError):
            return content
        scrubbed = self._fields(value)
        return content if scrubbed == value else encode(scrubbed)

    def address(self, url: str) -> str:
        parts = urlsplit(self._bytes(url.encode()).decode())
        given = parse_qsl(parts.query, keep_blank_values=True)
        scrubbed = [(name, self._field(name, value, in_address=True)) for name, value in given]
        return (parts if scrubbed == given else parts._replace(query=urlencode(scrubbed))).geturl()

    def text(self, text: str) -> str:
        return self._bytes(text.encode(errors="backslashreplace")).decode()

    def _bytes(self, content: bytes, more: Mapping[str, str] = {}) -> bytes:
        for secret, stand_in in {**more, **self._stand_ins}.items():
            # A short value or a plain word, such as "postgres", would also be found in prose.
            if len(secret) >= 8 and not secret.isalpha() and secret != stand_in:
                for spelling in spellings(secret):
                    content = content.replace(spelling.encode(errors="replace"), stand_in.encode())
        return content

    def _fields(self, fields: Any, *, in_address: bool = False) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {name: self._field(name, value, in_address) for name, value in fields.items()}

    def _field(self, name: str, value: Any, in_address: bool) -> Any:
        if isinstance(value, list) and in_address:
            return [self._field(name, item, in_address) for item in value]
        if not isinstance(value, str):
            return _without_nested_keys(value)
        if _SECRET_FIELD.fullmatch(name):
            return PLACEHOLDER
        if not (_MAYBE_SECRET_IN_ADDRESS.fullmatch(name) if in_address else name == "token"):
            return value
        value = self._stand_ins.get(value, value)
        return f"{_HASHED}{fingerprint(value)}" if _LONG_WORD.fullmatch(value) else value


def _without_nested_keys(value: Any) -> Any:
    """Further in are the user's data and the tools' schemas, so a field's name is not enough."""
    if not isinstance(value, dict):
        return value
    return {
        name: PLACEHOLDER
        if isinstance(item, str) and is_secret_field(name) and _LOOKS_RANDOM.fullmatch(item)
        else _without_nested_keys(item)
        for name, item in value.items()
    }
