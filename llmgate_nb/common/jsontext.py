"""JSON as text: strict parsing with a fixed depth limit, comparing, showing and hashing."""

import re
from collections.abc import Iterator
from hashlib import blake2b
from itertools import accumulate
from typing import Any

import msgspec

from .errors import LlmgateError, one_line

MAX_DEPTH = 200

encode = msgspec.json.Encoder().encode
encode_sorted = msgspec.json.Encoder(order="sorted").encode
_decode = msgspec.json.Decoder().decode
_BYTES = (bytes, bytearray, memoryview)
_STRING_OR_OTHER = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)


class NotJson(LlmgateError):
    """The text is not one JSON value."""


def parse(text: str) -> Any:
    """The value in `text`. Nesting is capped first, as the parser's limit moves with the stack."""
    # `in` is ten times as quick as counting.
    if len(text) > MAX_DEPTH and text.count("{") + ("[" in text and text.count("[")) > MAX_DEPTH:
        brackets = _STRING_OR_OTHER.sub("", text)
        depths = [0, *accumulate(1 if bracket in "[{" else -1 for bracket in brackets)]
        if max(depths) > MAX_DEPTH:
            if depths[-1] or text.lstrip()[0] not in "[{":
                raise NotJson("its brackets do not match")
            raise LlmgateError(f"JSON is nested more than {MAX_DEPTH} levels deep")
    try:
        return _decode(text)
    except msgspec.DecodeError as error:
        problem = str(error).removeprefix("JSON is malformed: ")
        raise NotJson("it ends too soon" if "truncated" in problem else problem) from None


def as_text(value: Any) -> str:
    """Text as it is, and anything else as compact JSON."""
    return value if isinstance(value, str) else encode(value).decode()


def as_data(value: Any) -> Any:
    """An app's answer as JSON data. Bytes become text: in base64 no check would see what they say."""

    def decoded(part: Any) -> Any:
        if isinstance(part, dict):
            return {decoded(key): decoded(item) for key, item in part.items()}
        if isinstance(part, list | tuple):
            return list(map(decoded, part))
        return str(part, "utf-8") if isinstance(part, _BYTES) else part

    try:
        return parse(encode(decoded(msgspec.to_builtins(value, builtin_types=_BYTES))).decode())
    except (TypeError, UnicodeError, RecursionError) as error:
        raise LlmgateError(f"an output is text or JSON: {error}") from None


def same(a: Any, b: Any) -> bool:
    """Equality as JSON sees it: 1 is 1.0, but not true."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)


def strings(value: Any) -> Iterator[str]:
    """Every key and string inside a value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from value
        yield from strings(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from strings(item)


def leaves(value: Any) -> Iterator[str]:
    """Every string and number inside a value, as text, without the keys."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield as_text(value)


def show(value: Any, width: int = 80) -> str:
    """A value as a short quotation for a message."""
    if isinstance(value, str) and '"' in value:
        return clip(f"'{one_line(clip(value, 4 * width))}'", width)  # JSON reads better unescaped.
    return clip(encode(value).decode(), width)


def clip(text: str, width: int) -> str:
    """Long text loses its middle, since both ends tell most about a broken output."""
    half = width // 2
    return text if len(text) <= width else f"{text[:half]}…{text[-half:]}"


def fingerprint(value: Any) -> str:
    """A hash that stored keys are made from: it must never change."""
    return blake2b(encode_sorted(value), digest_size=12).hexdigest()
