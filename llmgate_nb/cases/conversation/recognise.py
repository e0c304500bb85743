"""Whether a value looks like messages. If it does, it is read as messages or not at all.

This is wider than what the readers know, on purpose: a shape that they do not know must come out as
unreadable, and not be checked as if it were the app's own JSON.
"""

import re
from functools import lru_cache
from typing import Any

from .builder import ROLE_BY_NAME
from .fields import by_snake_key, is_metadata, snake
from .shapes import anthropic, chat, gemini, responses, vercel, vercel_stream

_SPEAKER_KEYS = ("role", "from", "speaker", "author", "sender")
_SPOKEN_KEYS = frozenset(
    (*chat.CONTENT_KEYS, "tool_calls", "function_call", "refusal", "text", "message", "value")
)
# With the role `assistant`, these make a message too. Without it they are too common to tell.
_ANSWER_KEY = re.compile(r"reply|response|answer|output|body|call|tool|reasoning|audio|kwargs")
_HOLDER_KEY = re.compile(
    r"(?:^|_)(?:messages?|history|conversations?|contents|transcript|turns|dialog(?:ue)?|chat"
    r"|trajectory|output|response|result|body|data|generations|steps|raw|state|model_input)$"
)
# In a list of several messages, these name a speaker too.
_LIST_SPEAKER_KEYS = (*_SPEAKER_KEYS, "type", "source")
_LIST_SPEAKERS = frozenset((*ROLE_BY_NAME, "customer", "agent"))
_PART_TYPES = frozenset(
    (
        *(*anthropic.CALL_TYPES, *responses.CALL_TYPES, *responses.RESULT_TYPES),
        *(*vercel.CALL_TYPES, "output_text", "redacted_thinking"),
    )
) - {"program"}
_PART_KEYS = ("part_kind", "toolUse", "functionCall", "thought_signature", "thoughtSignature")
_RESPONSE_OBJECTS = ("response", "chat.completion", "chat.completion.chunk", "text_completion")
# Keys that together make a batch row, or a response of Ollama, LlamaIndex, LangChain, ADK or Cohere.
_KEY_SETS = (
    {"custom_id", "response"},
    {"custom_id", "result"},
    {"custom_id", "error"},
    {"status_code", "request_id", "body"},
    {"model", "done", "response"},
    {"text", "additional_kwargs"},
    {"response", "source_nodes", "metadata"},
    {"generations", "llm_output"},
    {"record_id", "model_input"},
    {"invocation_id", "author"},
    {"app_name", "user_id", "events"},
    {"text", "generation_id", "finish_reason", "meta"},
)
_FINISH_KEYS = ("finish_reason", "stop_reason", "done_reason")
_TELLING_KEYS = {
    *(*_SPEAKER_KEYS, *chat.CONTENT_KEYS, "type", "lc", "additional_kwargs", "error"),
    *("choices", "candidates", "prompt_feedback", "custom_id", "object", "part_kind"),
    *("invocation_id", "app_name", "error_code", *_FINISH_KEYS),
}
# A quote, however often it was escaped. Starting only at the first backslash keeps a search linear.
QUOTE = r"""(?<!\\)\\*+["']"""
# For text that is not whole JSON: cut short, several values in a row, or written by Python.
MENTIONS_A_ROLE = re.compile(
    rf"(?i){QUOTE}(?:role|from){QUOTE}\s*+:\s*+{QUOTE}(?:{'|'.join(ROLE_BY_NAME)}){QUOTE}"
    rf"|{QUOTE}(?:additional_kwargs|part_kind|finish_?reason|block_type){QUOTE}\s*+:"
    rf"|{QUOTE}type{QUOTE}\s*+:\s*+{QUOTE}(?:ai|human|tool_use|function_call){QUOTE}"
    r"|^\[\s*+\(\s*+'(?:human|user|system|ai|assistant)',"
)
# What `str` makes of an SDK's object, and a raw stream of events.
PRINTED_OBJECT = re.compile(
    r"\[?(?:\w{0,30}(?:Message|Completion|Response|Request|Block|Content|RunResult)(?:\[\w+\])?"
    r"\(\s*+(?:id|content|role|parts|model|citations|text|message|output|response)="
    r"""|content=['"\[].*\badditional_kwargs=|(?:model|role)='.*\bcontent=|sdk_http_response="""
    r"|[\[{]++'\w++': .*?\b(?:\w{0,30}Message\(content|Model(?:Request|Response)\(parts)="
    r"|(?:event: [\w.]++\s++)?data: ?\{.*\"(?:choices|delta|candidates|message_start)\")",
    re.DOTALL,
)


def looks_like_messages(value: Any) -> bool:
    if isinstance(value, dict):
        return _worth_a_look(tuple(value)) and _is_message_or_holder(by_snake_key(value))
    if isinstance(value, list):
        is_whole = is_part_list(value) or _are_pairs(value) or _are_turns(value)
        return is_whole or vercel_stream.is_stream(value) or any(map(looks_like_messages, value))
    # A message as JSON text, inside a list or a holder.
    return isinstance(value, str) and value[:1] in "{[" and bool(MENTIONS_A_ROLE.search(value))


def is_part_list(value: Any) -> bool:
    """The content of one message without the message, as in Anthropic's `response.content`."""
    if not (isinstance(value, list) and value and all(isinstance(part, dict) for part in value)):
        return False
    if any("role" in part for part in value):
        return False
    return any(map(_is_providers_part, value)) or all(
        part.get("type") == "text" and "text" in part for part in value
    )


@lru_cache(maxsize=1024)
def _worth_a_look(keys: tuple[str, ...]) -> bool:
    """Most of an app's own JSON is told by its keys alone, which is quick."""
    names = list(map(snake, keys))
    if not _TELLING_KEYS.isdisjoint(names) or any(map(_HOLDER_KEY.search, names)):
        return True
    return sum(not is_metadata(n) for n in names) == 1


def _is_message_or_holder(keys: dict[str, Any]) -> bool:
    if _is_message(keys) or _is_response(keys) or _is_providers_part(keys):
        return True
    own = [key for key in keys if not is_metadata(key)]
    # Beside the reason why a model stopped, a message under any key is that model's.
    is_any_key = len(own) == 1 or not keys.keys().isdisjoint(_FINISH_KEYS)
    holders = own if is_any_key else filter(_HOLDER_KEY.search, own)
    return any(looks_like_messages(keys[key]) for key in holders)


def _is_message(keys: dict[str, Any]) -> bool:
    roles = {ROLE_BY_NAME.get(_speaker(keys[key])) for key in _SPEAKER_KEYS if key in keys} - {None}
    if roles and not _SPOKEN_KEYS.isdisjoint(keys) and not _is_about_a_person(keys):
        return True
    if _speaker(keys.get("role")) == "assistant":
        return len(keys) == 1 or any(map(_ANSWER_KEY.search, keys))
    kind = keys.get("type")
    if kind in ("ai", "human", "AIMessageChunk"):
        return "content" in keys or isinstance(keys.get("data"), dict)
    if "lc" in keys and "kwargs" in keys:
        return "Message" in str(keys.get("id"))
    if "parts" in keys:
        is_bare = all(key == "parts" or keys[key] is None for key in keys)
        is_gemini = is_bare and _have(keys["parts"], "text", "function_call")
        return is_gemini or keys.get("kind") in ("request", "response")
    if "content" in keys:
        beside = ("tool_calls", "function_call", "additional_kwargs", "tool_call_id")
        return any(key in keys for key in beside) or _is_providers_content(keys["content"])
    return False


def _is_providers_content(value: Any) -> bool:
    return is_part_list(value) or gemini.is_content(value)


def _is_about_a_person(keys: dict[str, Any]) -> bool:
    """An article whose `author` is "AI", or a contact whose `role` is "Developer"."""
    if "role" in keys:
        return _speaker(keys["role"]) == "developer" and keys.keys().isdisjoint(chat.CONTENT_KEYS)
    return "title" in keys or "subject" in keys


def _is_response(keys: dict[str, Any]) -> bool:
    if keys.get("object") in _RESPONSE_OBJECTS or any(known <= keys.keys() for known in _KEY_SETS):
        return True
    for answers in (keys.get("choices"), keys.get("candidates")):
        if _have(answers, "delta", "finish_reason") or looks_like_messages(answers):
            return True
    if "status_code" in keys and _have([keys.get("body")], "error"):
        return _have([by_snake_key(keys["body"])["error"]], "message")
    if keys.get("error_code") and not keys.keys().isdisjoint(("finish_reason", "usage_metadata")):
        return True  # ADK's.
    if keys.get("object") == "error" and "message" in keys:  # vLLM's.
        return True
    return _have([keys.get("prompt_feedback")], "block_reason") or _is_error_body(keys)


def _is_error_body(keys: dict[str, Any]) -> bool:
    """A provider's has a `type` or a numeric `code`, unlike most that an app writes itself."""
    error = keys.get("error")
    if not (isinstance(error, dict) and "message" in error):
        return False
    is_alone = all(key == "error" or is_metadata(key) or keys[key] is None for key in keys)
    return is_alone and ("type" in error or isinstance(error.get("code"), int))


def _is_providers_part(part: dict[str, Any]) -> bool:
    kind = part.get("type")
    if not isinstance(kind, str):
        has_own_key = not part.keys().isdisjoint(_PART_KEYS)
        return has_own_key or part.keys() == {"block_type", "text"}
    if kind == "text":
        return "text" in part and ("citations" in part or "annotations" in part)
    return kind in _PART_TYPES or (kind == "thinking" and "thinking" in part)


def _speaker(value: Any) -> str:
    if isinstance(value, dict):
        value = value.get("role")
    return value.strip().lower() if isinstance(value, str) else ""


def _have(items: Any, *keys: str) -> bool:
    """Whether this is a list in which some object has one of the keys."""
    return isinstance(items, list) and any(
        isinstance(item, dict) and not by_snake_key(item).keys().isdisjoint(keys) for item in items
    )


def _are_pairs(value: list[Any]) -> bool:
    """LangChain's `[("human", "Hello"), ("ai", "Hi")]`. A table of users and their roles is not."""
    if not all(isinstance(pair, list) and len(pair) == 2 for pair in value):
        return False
    roles = {ROLE_BY_NAME.get(_speaker(pair[0])) for pair in value}
    return None not in roles and {"user", "assistant"} <= roles


def _are_turns(value: list[Any]) -> bool:
    """Two speakers who each say something, whatever the key that names them."""
    speakers = {
        _speaker(item.get(key))
        for item in value
        if isinstance(item, dict) and not item.keys().isdisjoint(("content", "text", "message"))
        for key in _LIST_SPEAKER_KEYS
    }
    return len(speakers & _LIST_SPEAKERS) > 1 or speakers >= {"user", "textmessage"}  # AutoGen.
