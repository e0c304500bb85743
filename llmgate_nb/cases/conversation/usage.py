"""What a provider says of its reply, whole or streamed: the model, the tokens, and why it ended."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct

from ...common.errors import LlmgateError
from ...common.jsontext import parse

MODEL_KEYS = ("model", "modelVersion")
_FINISH = ("finish_reason", "stop_reason", "finishReason", "stopReason", "done_reason")
# Each group is one provider's names, which add up: Anthropic counts cached input apart from the
# rest, and Gemini counts thinking apart. A gateway may give the same tokens under two groups.
_INPUT = (
    ("prompt_tokens",),
    ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"),
    ("promptTokenCount", "toolUsePromptTokenCount"),
    ("inputTokens",),
    ("prompt_eval_count",),
)
_OUTPUT = (
    ("completion_tokens",),
    ("output_tokens",),
    ("candidatesTokenCount", "thoughtsTokenCount"),
    ("outputTokens",),
    ("eval_count",),
)
_INSIDE = ("message", "response", "delta", "usage", "usageMetadata", "choices", "candidates")


class Usage(Struct, frozen=True, kw_only=True, omit_defaults=True):
    model: str | None = None
    finish_reason: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


def usage_of(reply: str) -> Usage | None:
    """None for a reply that names none of these, such as a search service's."""
    found: dict[str, Any] = {}
    for event in events_of(reply):  # In a stream, each count is the total so far.
        found |= dict(_facts(event))

    def word(keys: tuple[str, ...]) -> str | None:
        return next((found[key] for key in keys if isinstance(found.get(key), str)), None)

    def total(groups: tuple[tuple[str, ...], ...]) -> int | None:
        for keys in groups:
            if counts := [found[key] for key in keys if type(found.get(key)) is int]:
                return sum(counts)
        return None

    usage = Usage(
        model=word(MODEL_KEYS),
        finish_reason=word(_FINISH),
        input_tokens=total(_INPUT),
        output_tokens=total(_OUTPUT),
    )
    return None if usage == Usage(model=usage.model) else usage


def events_of(reply: str) -> list[Any]:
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


def _facts(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        for item in value:
            yield from _facts(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _INSIDE:
                yield from _facts(item)
            elif item is not None:
                yield key, item
        if value.get("object") == "response":
            yield from _end_of_response(value)


def _end_of_response(response: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """OpenAI's Responses API has a status where the others have a finish reason."""
    details = response.get("incomplete_details")
    if isinstance(details, dict) and details.get("reason"):
        yield "finish_reason", details["reason"]
    elif response.get("status") in ("completed", "incomplete"):
        yield "finish_reason", response["status"]
