"""Tell a secret by the name of its variable, field, parameter or header, and by its value."""

import re
from base64 import b64decode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Literal
from urllib.parse import unquote

from .finding import known_keys, looks_random, password_in_address

# "sure" names hold nothing but secrets. "maybe" names, such as `token`, also hold ordinary data.
Certainty = Literal["sure", "maybe"]

_PASSWORD = r"pass(?:word|wd|phrase)"
_SURE = (
    rf"{_PASSWORD}|(?:^|_)(?:pwd"
    r"|(?:api|access|account|app|auth|client|license|private|secret|subscription)_?keys?"
    r"|(?:api|access|app|auth|authorization|bearer|bot|client|id|refresh|security|session)_?token"
    r"|(?:api|access|app|auth|client|consumer|signing|webhook)_?secret)"
)
_MAYBE = r"^(?:x_|proxy_)?auth(?:orization)?|(?:^|_)(?:token|secret|credentials?|cookie)"
_MAYBE_IN_ADDRESS = r"^(?:key|code|appid|sig)|signature"
_NO_SECRET = (
    r"(?:page|next|continuation|cursor|pagination|sync|csrf|xsrf)_token|(?:idempotency|websocket)_key"
    r"|(?:^|_)(?:reset|forgot|change|show|remember|require|requires|has|use)_password"
)
_PASSWORD_VARIABLE = rf"{_PASSWORD}|_pass|_pwd?"
_SURE_VARIABLE = rf"{_PASSWORD_VARIABLE}|api_?keys?|token|secret|credentials?|_pat"
_MAYBE_VARIABLE = r"key|auth"  # Such as SORT_KEY.
_ANYWHERE = re.compile(
    rf"(?i)api.?key|access.?key|secret|{_PASSWORD}|credential|authorization|(^|_)token$"
)

_SCHEME = re.compile(r"(?i)(?:bearer|basic|token|key|apikey)(?: +|\Z)")
_WORD = r"(?:[A-Z]?[a-z]{1,23}(?:[A-Z][a-z]{2,23})*|[A-Z]{1,24})\d?"
_PLAIN = re.compile(rf"[\W_]*{_WORD}(?:(?:_{_WORD})*|-{_WORD})[\W_]*")
# What a variable that is not set, or a template that was not filled in, leaves in a request.
_UNSET = re.compile(r"|None|null|undefined|\$?\{.*\}|\$[A-Z_]+")


def _ends_in(pattern: str, name: str) -> bool:
    """`apiKey`, `API_KEY` and `api-key` are one name."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name).lower().strip("_")
    return bool(re.search(rf"(?:{pattern})\Z", words))


@lru_cache(maxsize=4096)
def certainty_of(field: str, in_address: bool = False) -> Certainty | None:
    """Whether a field of JSON, or a parameter of an address, is named like a secret."""
    if _ends_in(_NO_SECRET, field):
        return None
    if _ends_in(_SURE, field) or (field.isupper() and is_password_variable(field)):  # DB_PASS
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


def is_secret_value(field: str, value: str) -> bool:
    """For a field that may hold a secret. A reference such as "PA-2024-001234" is none, nor is an
    address such as "0x6b17…", nor a token of a text such as "state-of-the-art"."""
    if not looks_like_a_token(value) or "\\" in value or re.match("0x[0-9a-fA-F]+$", value):
        return False
    needs_no_digit = _ends_in("authorization|secret", field)
    is_made_up = bool(re.search("[a-z]", value) and (needs_no_digit or re.search(r"\d", value)))
    return is_made_up or looks_random(value)


def field_of(key: str, holder: Mapping[str, object], outer: str) -> str:
    """The name that says what a member holds, as `Authorization` does in {"name": …, "value": …}."""
    if key not in ("key", "value"):
        return key
    if key == "value" and isinstance(name := holder.get("name", holder.get("key")), str):
        return name
    return "api_key" if _ends_in("^authentication|^auth|^credentials?", outer) else key


def is_from_a_store(key: str, holder: Mapping[str, object]) -> bool:
    """Whether the member is what a store of secrets gives out: AWS's, Azure's, Google's or Vault's."""
    if key in ("SecretString", "SecretBinary"):
        return True
    if key in ("value", "payload"):
        return "/secrets/" in f"{holder.get('id')} {holder.get('name')}"
    return (
        (key == "Value" and holder.get("Type") == "SecureString")
        or (key == "Plaintext" and "KeyId" in holder)
        or (key == "data" and "lease_id" in holder)
    )


def is_unset(value: str) -> bool:
    return bool(_UNSET.fullmatch(value))


def without_scheme(value: str) -> str:
    """The `abc` of `Bearer abc`."""
    scheme = _SCHEME.match(value)
    return value[scheme.end() :] if scheme else value


@lru_cache(maxsize=1024)
def _carries_a_credential(header: str) -> bool:
    is_named_so = _ends_in("_key|_auth|_authorization", header) and not _ends_in(_NO_SECRET, header)
    return bool(certainty_of(header)) or is_named_so


def credentials_in(headers: Mapping[str, str]) -> dict[str, str]:
    """The headers that carry a credential, unlike `Bearer None`."""
    found = {}
    for name in filter(_carries_a_credential, headers):
        given = headers[name].strip()
        value = secret = without_scheme(given)
        if given.lower().startswith("basic "):
            with suppress(ValueError):
                user, _, password = b64decode(value).decode().partition(":")
                secret = password or user
        if not is_unset(secret):
            found[name] = value
    return found


def names_a_secret(variable: str) -> bool:
    return _ends_in(f"{_SURE_VARIABLE}|{_MAYBE_VARIABLE}", variable)


def has_a_secret_word(variable: str) -> bool:
    """As API_KEY_PROD has."""
    return any(map(names_a_secret, variable.split("_")))


def is_password_variable(variable: str) -> bool:
    return _ends_in(_PASSWORD_VARIABLE, variable)


def is_secret_variable(name: str, value: str) -> bool:
    """Whether the whole value is a credential, so that the variable is no setting."""
    if _ends_in(_SURE_VARIABLE, name):
        return len(value) >= 8
    return names_a_secret(name) and len(value) >= 12 and any(map(str.isdigit, value))


def secrets_in_variable(name: str, value: str) -> Iterator[str]:
    """The value, or its parts that are secret, as the password in DATABASE_URL is."""
    if (
        is_secret_variable(name, value)
        or (is_password_variable(name) and len(value) >= 4)
        or (re.search(rf"(?i){_PASSWORD}_", name) and _is_made_up_password(value))
        or ("WEBHOOK" in name.upper() and value.startswith("http"))
        or (has_a_secret_word(name) and looks_random(value) and "://" not in value)
    ):
        yield from dict.fromkeys((value, without_scheme(value)))
    if "WEBHOOK" in name.upper():  # A request has the path apart from the host.
        yield from filter(looks_random, value.split("/")[3:])
    yield from (match[0] for match in known_keys(value))
    if password := password_in_address(value):
        yield from dict.fromkeys((password, unquote(password)))
    elif (user := re.search(r"://([^\s:/@]+)@", value)) and looks_random(user[1]):
        yield user[1]  # A token in the user's place, as for git and Sentry.
    if name.upper().endswith("KEYS"):
        yield from filter(looks_like_a_token, re.split(r"[,; ]+", value))
    # A query, or a connection string such as `host=db password=…`.
    for field, part in re.findall(r"(?:^|[?&; ])([\w-]+)=([^&; ]{4,})", value):
        certainty = certainty_of(field, in_address=True)
        if certainty == "sure" or (certainty and looks_like_a_token(part)):
            yield part


def _is_made_up_password(value: str) -> bool:
    """Unlike the values of PASSWORD_MIN_LENGTH and PASSWORD_FILE."""
    return bool(re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[^\s/]{8,}", value))


def is_distinctive(secret: str, *, is_password: bool = False) -> bool:
    """Whether it can be replaced wherever it stands. "ollama" and "postgres" are also words."""
    if secret.isdigit():
        return len(secret) >= (8 if is_password else 12)
    is_words = _PLAIN.fullmatch(secret) and re.fullmatch(r"[A-Za-z_-]+", secret)
    if is_words and max(map(len, re.split("[_-]", secret))) < 16:
        return False
    return len(secret) >= (6 if is_password else 8)


def is_a_setting(name: str, value: str) -> bool:
    """Whether a variable's value is plainly no secret, so that a message may show it."""
    is_simple = re.fullmatch(r"[\w ./:-]{0,60}", value) and not looks_random(value)
    return bool(is_simple) and not (names_a_secret(name) or has_a_secret_word(name))
