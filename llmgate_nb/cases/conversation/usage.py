"""The model and the counts of tokens that a provider gives with a reply, whole or streamed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct

from ...common.errors import LlmgateError
from ...common.jsontext import parse

_MODEL = ("model", "modelVersion")
_FINISH = ("finish_reason", "stop_reason", "finishReason", "stopReason", "done_reason")
# Anthropic counts cached input apart from the rest, and Gemini counts thinking apart.
_INPUT = (
    *("prompt_tokens", "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"),
    *("promptTokenCount", "inputTokens", "prompt_eval_count"),
)
_OUTPUT = (
    *("completion_tokens", "output_tokens", "candidatesTokenCount", "thoughtsTokenCount"),
    *("outputTokens", "eval_count"),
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
    for event in _events(reply):  # In a stream, each count is the total so far.
        found |= dict(_facts(event))

    def word(keys: tuple[str, ...]) -> str | None:
        return next((found[key] for key in keys if isinstance(found.get(key), str)), None)

    def total(keys: tuple[str, ...]) -> int | None:
        counts = [found[key] for key in keys if type(found.get(key)) is int]
        return sum(counts) if counts else None

    usage = Usage(
        model=word(_MODEL),
        finish_reason=word(_FINISH),
        input_tokens=total(_INPUT),
        output_tokens=total(_OUTPUT),
    )
    return None if usage == Usage(model=usage.model) else usage


def _events(reply: str) -> list[Any]:
    with suppress(LlmgateError):
        return [parse(reply)]
    events = []
    for line in re.findall(r"(?m)^(?:data: ?)?(\{.*)", reply):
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
