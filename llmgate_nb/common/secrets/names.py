"""Tell a secret by the name of its variable, field, parameter or header, and by its value."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Literal
from urllib.parse import unquote

from .finding import known_keys, looks_random, password_in_address

# "sure" names hold nothing but secrets. "maybe" names, such as `token`, also hold ordinary data.
Certainty = Literal["sure", "maybe"]

_PASSWORD = r"pass(?:word|wd|phrase)"
_SURE = (
    rf"{_PASSWORD}|(?:^|_)(?:"
    r"(?:api|access|app|auth|client|license|private|secret|subscription)_?key"
    r"|(?:api|access|app|auth|authorization|bearer|bot|client|id|refresh|security|session)_?token"
    r"|(?:api|access|app|auth|client|consumer|signing|webhook)_?secret)"
)
_MAYBE = r"^(?:x_|proxy_)?auth(?:orization)?|(?:^|_)(?:token|secret|credentials?|cookie)"
_MAYBE_IN_ADDRESS = r"^(?:key|code|appid|sig)|signature"
_NO_SECRET = r"(?:page|next|continuation|cursor|pagination|sync|csrf|xsrf)_token|(?:idempotency|websocket)_key"
_PASSWORD_VARIABLE = rf"{_PASSWORD}|_pass|_pwd"
_SURE_VARIABLE = rf"{_PASSWORD_VARIABLE}|api_?key|token|secret|credentials?"
_MAYBE_VARIABLE = r"key|auth"  # Such as SORT_KEY.
_ANYWHERE = re.compile(
    rf"(?i)api.?key|access.?key|secret|{_PASSWORD}|credential|authorization|(^|_)token$"
)

_SCHEME = re.compile(r"(?i)(?:bearer|basic|token|key|apikey)(?: +|\Z)")
_WORD = r"(?:[A-Z]?[a-z]{1,23}(?:[A-Z][a-z]{2,23})*|[A-Z]{1,24})\d?"
_PLAIN = re.compile(rf"[\W_]*{_WORD}(?:(?:_{_WORD})*|-{_WORD})[\W_]*")
# Passwords of examples and test databases, which prose has too.
_COMMON_PASSWORDS = {"postgres", "password", "secret", "example", "testing", "changeme", "default"}


def _ends_in(pattern: str, name: str) -> bool:
    """`apiKey`, `API_KEY` and `api-key` are one name."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name).lower().strip("_")
    return bool(re.search(rf"(?:{pattern})\Z", words))


@lru_cache(maxsize=4096)
def certainty_of(field: str, in_address: bool = False) -> Certainty | None:
    """Whether a field of JSON, or a parameter of an address, is named like a secret."""
    if _ends_in(_NO_SECRET, field):
        return None
    if _ends_in(_SURE, field):
        return "sure"
    is_maybe = _ends_in(_MAYBE, field) or (in_address and _ends_in(_MAYBE_IN_ADDRESS, field))
    return "maybe" if is_maybe else None


def mentions_a_secret(name: str) -> bool:
    """For names that may be left out at no cost, such as those of a library's settings."""
    return bool(_ANYWHERE.search(name))


def looks_like_a_token(value: str) -> bool:
    """Unlike "oauth2", "pending_review" or "internationalization"."""
    return bool(
        re.fullmatch(r"(?=.*[A-Za-z])[!-~]{12,}", value)
        and not _PLAIN.fullmatch(value)
        and not value.startswith(("http://", "https://"))
    )


def without_scheme(value: str) -> str:
    """The `abc` of `Bearer abc`."""
    scheme = _SCHEME.match(value)
    return value[scheme.end() :] if scheme else value


@lru_cache(maxsize=1024)
def _carries_a_credential(header: str) -> bool:
    return bool(certainty_of(header)) or (
        _ends_in("_key", header) and not _ends_in(_NO_SECRET, header)
    )


def credentials_in(headers: Mapping[str, str]) -> dict[str, str]:
    """The headers that carry a credential. `Bearer None` is what an unset variable leaves."""
    values = {n: without_scheme(v.strip()) for n, v in headers.items() if _carries_a_credential(n)}
    return {name: v for name, v in values.items() if v not in ("", "None", "null", "undefined")}


def names_a_secret(variable: str) -> bool:
    return _ends_in(f"{_SURE_VARIABLE}|{_MAYBE_VARIABLE}", variable)


def is_password_variable(variable: str) -> bool:
    return _ends_in(_PASSWORD_VARIABLE, variable)


def is_secret_variable(name: str, value: str) -> bool:
    """Whether the whole value is a credential, so that the variable is no setting."""
    if _ends_in(_SURE_VARIABLE, name):
        return len(value) >= 8
    return names_a_secret(name) and len(value) >= 12 and any(map(str.isdigit, value))


def secrets_in_variable(name: str, value: str) -> Iterator[str]:
    """The value, or its parts that are secret, as the password in DATABASE_URL is."""
    has_a_secret_word = any(map(names_a_secret, name.split("_")))  # Such as API_KEY_PROD.
    if (
        is_secret_variable(name, value)
        or (is_password_variable(name) and len(value) >= 4)
        or ("WEBHOOK" in name.upper() and value.startswith("http"))
        or (has_a_secret_word and looks_random(value) and "://" not in value)
    ):
        yield from dict.fromkeys((value, without_scheme(value)))
    yield from (match[0] for match in known_keys(value))
    if password := password_in_address(value):
        yield from dict.fromkeys((password, unquote(password)))
    # A query, or a connection string such as `host=db password=…`.
    for field, part in re.findall(r"(?:^|[?&; ])([\w-]+)=([^&; ]{4,})", value):
        certainty = "sure" if field.lower() == "pwd" else certainty_of(field, in_address=True)
        if certainty == "sure" or (certainty and looks_like_a_token(part)):
            yield part


def is_distinctive(secret: str, *, is_password: bool) -> bool:
    """Whether it can be replaced wherever it stands. A key such as "ollama" is also a word."""
    if is_password:
        return len(secret) >= 6 and secret.lower() not in _COMMON_PASSWORDS
    if secret.isalpha():
        return len(secret) >= 16
    return len(secret) >= (12 if secret.isdigit() else 8)
