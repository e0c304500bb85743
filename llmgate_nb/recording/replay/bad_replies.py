"""Replies that say how a service was just then, and that must not be its answer for ever."""

import re
from contextlib import suppress

from ...cases.conversation import ends_early, failure_in_reply, lacks_a_completion
from ...common.errors import LlmgateError
from ...common.jsontext import clip, parse
from ...common.secrets import is_filtered, refuses_the_key
from .bodies import text_of
from .calls import Call, Request, is_model_call, is_read_only

_PAGE = re.compile(r"(?i)\s*<(?:!doctype html|html|head|body|h1)")
_PASSING = re.compile(
    r"(?i)rate.?limit|quota|overload|unavailable|timed?.?out|try again|internal.(?:server.)?error"
    r"|too many|maintenance|bad gateway|just a moment|captcha|credit|billing"
)
_TITLE = re.compile(r"(?is)<(?:title|h1)[^>]*>(.*?)</")
_TOO_LONG = re.compile(r"(?i)context.(?:length|window)|too long|too many tokens|exceeds the max")


def problem_with(call: Call) -> str | None:
    """What the service did, if this attempt failed. Such a reply is not what the app gets on replay."""
    if call.request.is_function:
        return None
    status, text, is_models = call.status, text_of(call.reply), is_model_call(call.request)
    if (
        status in (407, 408, 425, 429)
        or status >= 500
        or is_about_the_key(call.request, status, text)
        or (status == 403 and is_models and not is_filtered(status, text))
    ):
        return f"answered HTTP {status}: {excerpt(text)}"
    if status >= 300:
        return None
    # A tool's own error, such as "no such city", is an answer like any other.
    failed = failure_in_reply(text)
    is_passing = failed and is_read_only(call.request) and _PASSING.search(failed)
    if failed and (is_models or call.reply.stream or is_passing):
        return f"answered with an error: {excerpt(failed)}"
    if ends_early(text) or _is_broken_json(call, text):
        return f"stopped in the middle of its reply: {excerpt(text)}"
    if not (is_models and call.request.method == "POST"):
        return None
    if not text.strip() or (call.reply.stream and "data:" not in text):
        return "answered with nothing"
    if _PAGE.match(text) or lacks_a_completion(call.request.path, text):
        return f"answered with something else than a model's reply: {excerpt(text)}"
    return None


def may_be_a_failure(call: Call) -> bool:
    """A reply such as a tool's 403 may also be the answer. So it is stored, and asked for again."""
    if call.request.is_function:
        return False
    if problem_with(call):
        return True
    status, text = call.status, text_of(call.reply)
    if status >= 400:
        if is_filtered(status, text) or _TOO_LONG.search(text):  # These are about the request.
            return False
        is_passing = is_read_only(call.request) and bool(_PASSING.search(text))
        return status == 403 or is_model_call(call.request) or is_passing
    if status != 200 or call.request.method == "HEAD" or not is_read_only(call.request):
        return False  # What it asked for may have been done, and must not be done again.
    if _PAGE.match(text):
        title = _TITLE.search(text)
        return call.request.method == "POST" or bool(title and _PASSING.search(title[1]))
    return not text.strip() and "json" in call.headers.get("content-type", "")


def is_about_the_key(request: Request, status: int, text: str) -> bool:
    """A payment service answers 402 for a card that was declined."""
    return refuses_the_key(status, text) and (status != 402 or is_read_only(request))


def excerpt(text: str) -> str:
    return clip(" ".join(text.split()), 300)


def _is_broken_json(call: Call, text: str) -> bool:
    """Servers also call lines of JSON by that name, so only the last line need be whole."""
    is_json = "json" in call.headers.get("content-type", "") and text.startswith(("{", "["))
    if not (is_json and call.reply.text):
        return False
    for whole in (text, text.rstrip().rpartition("\n")[2]):
        with suppress(LlmgateError):
            return not isinstance(parse(whole), dict | list)
    return not text.rstrip().endswith(("}", "]"))  # Such as JSON with a NaN in it.
