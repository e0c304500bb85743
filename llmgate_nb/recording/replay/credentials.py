"""The app's environment, and keeping its keys out of all that is stored."""

import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, quote_plus, urlencode, urlsplit

from msgspec.structs import replace

from ...common.errors import LlmgateError
from ...common.jsontext import encode, fingerprint, parse
from ..recipe import ReplayKeys
from .calls import Incoming, Request, request_of

PLACEHOLDER = "llmgate-placeholder-key"
_SECRET_VARIABLE = re.compile(r"(?i)(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)\Z")
_SECRET_HEADER = re.compile(r"(?:authorization|cookie|key|token|secret|password)\Z")
_SECRET_FIELD = re.compile(
    r"(?i)(?:.*[_.-])?(?:(?:api|access|auth|app|secret|subscription|client|refresh|id|security)"
    r"[_-]?(?:key|token|secret)|secret|password|passwd|credential|authorization)|auth"
)
# These may also name something that is no secret, such as a document. A long value is stored as
# its hash, which gives no key away and still tells two documents apart.
_MAYBE_SECRET_IN_ADDRESS = re.compile(r"(?i)key|token|code|appid|sig|(?:.*-)?signature")
_HASHED = "llmgate-hash-"
_LONG_WORD = re.compile(rf"(?!{_HASHED}|{PLACEHOLDER})\S{{12,}}")
_OTHER_KEY_NAMES = {
    "GOOGLE_GEMINI_BASE_URL": "GEMINI_API_KEY",
    "OPENAI_API_BASE": "OPENAI_API_KEY",
    "AZURE_OPENAI_ENDPOINT": "AZURE_OPENAI_API_KEY",
}


def key_variable(service: str) -> str | None:
    """X_API_KEY, for the service X_BASE_URL."""
    if service in _OTHER_KEY_NAMES:
        return _OTHER_KEY_NAMES[service]
    return f"{service.removesuffix('_BASE_URL')}_API_KEY" if service.endswith("_BASE_URL") else None


def placeholders(keys: ReplayKeys) -> dict[str, str]:
    """The variables that the app gets in a gate, whatever is set outside."""
    return dict.fromkeys(filter(None, map(key_variable, keys.services)), PLACEHOLDER) | keys.env


def app_environment(keys: ReplayKeys, *, with_keys: bool) -> dict[str, str]:
    """Without keys, a gate on a laptop runs just as it does in CI."""
    # The order of a set and the local time would differ between two runs or two machines.
    usual = {"PYTHONHASHSEED": "0", "TZ": "UTC"}
    pinned = {name: keys.env.get(name, value) for name, value in usual.items()}
    direct = f"127.0.0.1,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}".strip(",")
    given = placeholders(keys)
    if with_keys:
        outside = dict(os.environ)
        given |= {name: outside[name] for name in given if outside.get(name)}
    else:
        outside = {name: value for name, value in os.environ.items() if not _is_secret(name, value)}
    return outside | given | pinned | {"no_proxy": direct, "NO_PROXY": direct}


def _is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_VARIABLE.search(name)) and len(value) >= 8


class Scrubber:
    """Replaces each credential with what the app has in its place in a gate, so requests match."""

    def __init__(self, keys: ReplayKeys, environment: Mapping[str, str]) -> None:
        given = placeholders(keys)
        self._stand_ins = {
            value.strip(): given.get(name, PLACEHOLDER)
            for name, value in environment.items()
            if name in given or _SECRET_VARIABLE.search(name)
            if value.strip() not in ("", given.get(name))
        }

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

    def _bytes(self, content: bytes, more: Mapping[str, str] = {}) -> bytes:
        for secret, stand_in in {**more, **self._stand_ins}.items():
            # A short value or a plain word, such as "postgres", would also be found in prose.
            if len(secret) >= 8 and not secret.isalpha() and secret != stand_in:
                for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
                    content = content.replace(spelling.encode(errors="replace"), stand_in.encode())
        return content

    def _fields(self, fields: Any, *, in_address: bool = False) -> Any:
        """Only the top level of a body. Further in are the user's data and the tools' schemas."""
        if not isinstance(fields, dict):
            return fields
        return {name: self._field(name, value, in_address) for name, value in fields.items()}

    def _field(self, name: str, value: Any, in_address: bool) -> Any:
        if isinstance(value, list) and in_address:
            return [self._field(name, item, in_address) for item in value]
        if not isinstance(value, str):
            return value
        if _SECRET_FIELD.fullmatch(name):
            return PLACEHOLDER
        if not (_MAYBE_SECRET_IN_ADDRESS.fullmatch(name) if in_address else name == "token"):
            return value
        value = self._stand_ins.get(value, value)
        return f"{_HASHED}{fingerprint(value)}" if _LONG_WORD.fullmatch(value) else value
