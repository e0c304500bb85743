"""Calls that were stored in format 1, whose requests were masked by other rules.

A gate matches them as they are. `record` writes them again in today's form, with no call.
"""

import base64

from msgspec.structs import replace

from ..checks.json_differences import Place, differences
from ..common.secrets import PLACEHOLDER, Secrets, hashed
from ..recording.replay.bodies import body_of, content_of
from ..recording.replay.calls import Call, Request, is_model_call
from ..recording.replay.matching import UPLOAD_START, Ignoring, upload_text


def with_upload_as_text(call: Call) -> Call:
    request = call.request
    content = base64.b64decode(request.base64) or request.text.encode()
    if not content.startswith(UPLOAD_START):
        return call
    return replace(call, request=replace(request, base64="", text=upload_text(content, Secrets())))


def is_same_request(stored: Request, now: Request, ignoring: Ignoring, secrets: Secrets) -> bool:
    def is_only_masking(place: Place) -> bool:
        was, text = place.expected, place.found
        if not (isinstance(was, str) and isinstance(text, str)):
            return False
        # A name that holds nothing but secrets has the placeholder, whatever its value was.
        if was in (PLACEHOLDER, hashed(text)) or text.endswith(PLACEHOLDER):
            return was.count(" ") <= 1
        return text in (hashed(was), secrets.text(was), secrets.request(was))

    sent = ignoring.counted(replace(now, operation=""))
    found = differences(ignoring.counted(stored), sent, exact=True)
    return all(map(is_only_masking, found))


def renewed(call: Call, request: Request, secrets: Secrets) -> Call:
    """With today's form of its request, and its reply masked by today's rules."""
    content = content_of(call.reply)
    if (safe := secrets.reply(content, is_models=is_model_call(request))) != content:
        call = replace(call, reply=body_of(safe, call.headers.get("content-type", "")))
    return replace(call, request=request)
