"""Tool calls and tool definitions, in OpenAI's and Anthropic's shapes."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..common.errors import LlmgateError
from ..common.jsontext import parse, show

_ARGUMENTS = ("arguments", "input")
_SCHEMAS = ("parameters", "input_schema", "inputSchema")
_WRAPPERS = ("choices", "message", "messages", "output")
_WITHOUT_CALLS = "refusal thinking redacted_thinking reasoning message image image_url document"
_CALL_KEY = re.compile(r"(?i)call|tool|function|parts")
_WRITTEN_CALL = re.compile(
    r"<\|?(?:tool_call|tool_use|function_call|function=|invoke |python_tag)|\[TOOL_CALLS\]"
    r'|"(?:tool_calls|function_call|arguments)"\s*+:|"tool_use"'
)


class NotCalls(LlmgateError):
    """The value is in no shape that we know, so it may hold calls that we cannot see."""


class Call(NamedTuple):
    name: str
    holder: dict[str, Any]
    key: str  # Of the arguments, in `holder`.

    def arguments(self) -> Any:
        """Parsed if they are JSON text; raises NotJson."""
        given = self.holder.get(self.key)
        if isinstance(given, str):
            return parse(given) if given.strip() else {}
        return {} if given is None else given


def calls(value: Any) -> list[Call]:
    """Every call in a conversation, a response, a message or a list of calls; raises NotCalls."""
    return list(_calls(value))


def calls_in_text(text: str) -> list[Call]:
    """None. A call written into the text, which some apps would run, raises NotCalls."""
    if written := _WRITTEN_CALL.search(text):
        raise NotCalls(show(text[written.start() :]))
    return []


def _calls(value: Any) -> Iterator[Call]:
    if isinstance(value, list):
        for item in value:
            yield from _calls(item)
        return
    if not isinstance(value, dict):
        raise NotCalls(show(value))
    kind = str(value.get("type"))
    if "role" in value or "tool_calls" in value or "function_call" in value:
        if value.get("role", "assistant") == "assistant":
            yield from _in_message(value)
        elif value["role"] not in ("system", "developer", "user", "tool", "function"):
            raise NotCalls(show(value))
    elif isinstance(value.get("function"), dict):
        yield _call(value["function"])
    elif kind.endswith(("tool_use", "_call")) or ("name" in value and "arguments" in value):
        yield _call(value)
    elif wrapper := next((k for k in _WRAPPERS if isinstance(value.get(k), list | dict)), None):
        yield from _calls(value[wrapper])
    elif kind in ("text", "output_text"):
        yield from calls_in_text(str(value.get("text")))
    elif kind not in _WITHOUT_CALLS.split() and not kind.endswith(("_result", "_output")):
        raise NotCalls(show(value))


def _in_message(message: dict[str, Any]) -> Iterator[Call]:
    for key in message.keys() - {"tool_calls", "function_call"}:
        if message[key] and isinstance(message[key], list | dict) and _CALL_KEY.search(key):
            raise NotCalls(show(message))
    content = message.get("content")
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, str):
            yield from calls_in_text(block)
        elif isinstance(content, list):
            yield from _calls(block)
    if message.get("function_call"):
        yield _call(message["function_call"])
    yield from _calls(message.get("tool_calls") or [])


def _call(holder: Any) -> Call:
    if not isinstance(holder, dict):
        raise NotCalls(show(holder))
    # A provider's own tool, such as web_search_call, goes by its type.
    name = holder.get("name", str(holder.get("type", "")).removesuffix("_call"))
    if not name or not isinstance(name, str):
        raise NotCalls(show(holder))
    return Call(name, holder, next((key for key in _ARGUMENTS if key in holder), "arguments"))


def schemas(tools: Any) -> dict[str, Any]:
    """Each tool's JSON Schema, by its name."""
    found: dict[str, Any] = {}
    for tool in tools if isinstance(tools, list) else [tools]:
        about = tool.get("function", tool) if isinstance(tool, dict) else None
        name = about.get("name", about.get("type")) if isinstance(about, dict) else None
        if about is None or not isinstance(name, str) or name == "function":
            raise LlmgateError(
                f"its `tools` cell holds {show(tool)}, which is no tool in OpenAI's or Anthropic's shape"
            )
        found[name] = next((about[key] for key in _SCHEMAS if about.get(key) is not None), {})
    return found
