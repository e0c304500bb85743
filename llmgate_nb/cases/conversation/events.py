"""A reply as the JSON values that it is made of: one if it is whole, and many if it is a stream."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ...common.errors import LlmgateError
from ...common.jsontext import parse

# A header of a frame in Amazon's binary stream: its name, the type 7 for text, and the text's length.
_AMAZON_HEADER = re.compile(r"(?s):(event-type|exception-type|error-message)\x07\x00(.)")


def events_of(reply: str) -> list[Any]:
    """A binary stream is given as text too, decoded with `errors="replace"`."""
    if reply.startswith("\0"):
        return list(_amazon_events(reply))
    with suppress(LlmgateError):
        whole = parse(reply)
        is_gemini_stream = isinstance(whole, list) and '"candidates"' in reply
        return whole if is_gemini_stream else [whole]
    events = []
    # Gemini writes an error in mid-stream as JSON over several lines.
    for line in re.findall(r"(?m)^(?:data: ?)?(\{\r?\n(?: .*\n)+\}|\{.*)", reply):
        with suppress(LlmgateError):
            events.append(parse(line))
    return events


def _amazon_events(reply: str) -> Iterator[Any]:
    """Bedrock's events as boto3 gives them, such as `{"messageStop": {…}}`.

    Decoding spoils a frame's length and checksums, but not its headers or its JSON. JSON cannot
    hold the control characters of a header, so no text of a model's is taken for one.
    """
    decoder = json.JSONDecoder()
    for header in _AMAZON_HEADER.finditer(reply):
        end = header.end() + ord(header[2])
        name = reply[header.end() : end]
        if header[1] == "error-message":
            yield {"error": {"message": name}}
            continue
        with suppress(ValueError, RecursionError, LlmgateError):
            payload, _ = decoder.raw_decode(reply, reply.index("{", end))
            payload.pop("p", None)  # Padding.
            if header[1] == "exception-type":
                yield {"error": {"type": name} | payload}
            elif isinstance(payload.get("bytes"), str):  # InvokeModel wraps the model's own events.
                yield parse(base64.b64decode(payload["bytes"]).decode())
            else:
                yield {name: payload}
