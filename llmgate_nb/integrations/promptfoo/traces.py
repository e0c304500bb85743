"""The tool calls in a trace of promptfoo's results, which its `trajectory:` assertions read."""

import re
from typing import Any

import msgspec

from ...common.jsontext import Row

_NAME_KEYS = (
    *("tool.name", "tool_name", "tool", "function.name", "function_name", "ai.toolCall.name"),
    *("gen_ai.tool.name", "agent.tool_name", "agent.tool", "agent.toolName", "codex.mcp.tool"),
)
_ARGUMENTS_KEY = re.compile(r"(?:\A|[._])(?:args|arguments|input)\Z")
# promptfoo also takes a tool's name from other keys, by a guess that we do not repeat.
_MAY_NAME_A_TOOL = re.compile(r"(?i)(?:tool|function).?name|(?:\A|[._])tool(?:\Z|[._])")
_NO_NAME = re.compile(r"(?i)result|output|definition")


class _Span(msgspec.Struct, rename="camel"):
    name: str = ""
    start_time: float = 0
    end_time: float | None = None
    attributes: dict[str, Any] = {}


class Trace(msgspec.Struct, rename="camel"):
    trace_id: str
    spans: list[_Span] = []

    def calls(self) -> list[Row] | None:
        """In order of time. None if the trace is empty, or a span may be a call that we cannot read."""
        calls = []
        for span in sorted(self.spans, key=lambda s: (s.start_time, s.end_time or s.start_time)):
            names = (span.attributes.get(key) for key in _NAME_KEYS)
            if name := next((n.strip() for n in names if isinstance(n, str) and n.strip()), None):
                calls.append({"name": name, "arguments": _arguments(span)})
            elif _may_be_a_call(span):
                return None
        return calls if self.spans else None


def _arguments(span: _Span) -> Any:
    """A key that speaks of the tool is surer than a bare `input`."""
    keys = [key for key in span.attributes if _ARGUMENTS_KEY.search(key)]
    keys.sort(key=lambda key: not re.search("tool|function|mcp", key))
    return span.attributes[keys[0]] if keys else span.attributes.get("input.value")


def _may_be_a_call(span: _Span) -> bool:
    return span.name.startswith("mcp ") or any(
        isinstance(value, str)
        and not value.startswith(("{", "["))
        and _MAY_NAME_A_TOOL.search(key)
        and not _NO_NAME.search(key)
        for key, value in span.attributes.items()
    )
