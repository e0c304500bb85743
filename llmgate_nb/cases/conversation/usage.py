"""What a provider says of its reply, whole or streamed: the model, the tokens, and why it ended.

genai-prices has extractors for this, but they must be told the provider, read no stream, and miss
Gemini's thinking under OpenAI's names and Anthropic's compaction.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from .events import events_of

MODEL_KEYS = ("model", "modelVersion")
# The fields of `Usage` that a row has only where they are not 0.
CACHE_COLUMNS = ("cached_tokens", "cache_write_tokens")
_FINISH = ("finish_reason", "stop_reason", "finishReason", "stopReason", "done_reason")
_INSIDE = (
    *("message", "response", "delta", "choices", "candidates", "messageStop", "usage"),
    *("usageMetadata", "prompt_tokens_details", "input_tokens_details", "billed_units"),
    "amazon-bedrock-invocationMetrics",
)
# Of these, only one key is read, since the rest may be the app's own.
_PARTLY_INSIDE = {"x_groq": "usage", "metadata": "usage", "meta": "billed_units"}
# What OpenAI can store, and give out again.
_STORED = ("response", "chat.completion", "chat.completion.chunk")
# The steps of a call to Anthropic that its own counts leave out.
_COUNTED_APART = ("compaction", "advisor_message")


class _Names(NamedTuple):
    """One provider's names for its counts. Those for the input add up, as do those for the output."""

    input: tuple[str, ...]
    output: tuple[str, ...]
    cached: tuple[str, ...] = ()  # Other names for one count, like the next.
    cache_write: tuple[str, ...] = ()
    total: str = ""  # Where the output's count may lack the thinking, as with Grok and Gemini.


_CACHED = ("cached_tokens", "cache_read_input_tokens", "prompt_cache_hit_tokens")
_CACHE_WRITE = ("cache_write_tokens", "cache_creation_input_tokens")
# A gateway may give the same tokens under two of these, and the first is taken.
_NAMES = (
    _Names(("prompt_tokens",), ("completion_tokens",), _CACHED, _CACHE_WRITE, "total_tokens"),
    _Names(
        ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"),
        ("output_tokens",),
        _CACHED,
        _CACHE_WRITE,
    ),
    _Names(
        ("promptTokenCount", "toolUsePromptTokenCount"),
        ("candidatesTokenCount", "thoughtsTokenCount"),
        ("cachedContentTokenCount",),
    ),
    _Names(
        ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"),
        ("outputTokens",),
        ("cacheReadInputTokens",),
        ("cacheWriteInputTokens",),
    ),
    _Names(("prompt_eval_count",), ("eval_count",)),
    _Names(("inputTokenCount",), ("outputTokenCount",)),
)


class Usage(Struct, frozen=True, kw_only=True, omit_defaults=True):
    model: str | None = None
    finish_reason: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    # These two are among the input tokens: those read from the provider's cache, and those put in it.
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    id: str | None = None  # Of a reply that the provider may give out again.


def usage_of(reply: str) -> Usage | None:
    """None for a reply that names no tokens and no finish reason, such as a search service's."""
    found: dict[str, Any] = {}
    for event in events_of(reply):  # In a stream, each count is the total so far.
        found |= dict(_facts(event))
    steps = [found, *_steps_apart(found)]
    models = {model for step in steps if (model := _word(step, MODEL_KEYS))}
    counts = [_counts(step) for step in steps]
    usage = Usage(
        model=", ".join(sorted(models)) or None,
        finish_reason=_word(found, _FINISH),
        input_tokens=_sum([count.input_tokens for count in counts]),
        output_tokens=_sum([count.output_tokens for count in counts]),
        cached_tokens=sum(count.cached_tokens for count in counts),
        cache_write_tokens=sum(count.cache_write_tokens for count in counts),
        id=_word(found, ("stored_id",)),
    )
    return None if usage == Usage(model=usage.model, id=usage.id) else usage


def _steps_apart(found: dict[str, Any]) -> list[dict[str, Any]]:
    steps = found.get("iterations")
    if not isinstance(steps, list):
        return []
    return [step for step in steps if isinstance(step, dict) and step.get("type") in _COUNTED_APART]


def _counts(found: dict[str, Any]) -> Usage:
    def numbers(*keys: str) -> list[int | None]:
        return [_count(found.get(key)) for key in keys]

    for names in _NAMES:
        read, written = _sum(numbers(*names.input)), _sum(numbers(*names.output))
        if read is None and written is None:
            continue
        [total] = numbers(names.total)
        if read is not None and total is not None and total - read > (written or 0):
            written = total - read
        cached = next(filter(None, numbers(*names.cached)), 0)
        return Usage(
            input_tokens=read,
            output_tokens=written,
            # Cohere's count of cached tokens is not a part of those that it bills.
            cached_tokens=0 if "billed_units" in found else cached,
            cache_write_tokens=next(filter(None, numbers(*names.cache_write)), 0),
        )
    return Usage()


def _count(value: Any) -> int | None:
    """Cohere's counts may be written as 5.0."""
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    return int(value) if is_whole else None


def _sum(counts: list[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def _word(found: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    return next((found[key] for key in keys if isinstance(found.get(key), str)), None)


def _facts(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        for item in value:
            yield from _facts(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if item is not None:
                yield key, item
            if key in _INSIDE:
                yield from _facts(item)
            elif key in _PARTLY_INSIDE and isinstance(item, dict):
                inner = _PARTLY_INSIDE[key]
                yield from _facts({inner: item.get(inner)})
        if value.get("object") in _STORED:
            yield "stored_id", value.get("id")
        if value.get("object") == "response":
            yield from _end_of_response(value)


def _end_of_response(response: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """OpenAI's Responses API has a status where the others have a finish reason."""
    details = response.get("incomplete_details")
    if isinstance(details, dict) and details.get("reason"):
        yield "finish_reason", details["reason"]
    elif response.get("status") in ("completed", "incomplete"):
        yield "finish_reason", response["status"]
