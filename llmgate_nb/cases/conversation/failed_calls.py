"""The ways in which providers and frameworks say that a tool's call did not succeed."""

import re
from contextlib import suppress
from typing import Any

from ...common.errors import LlmgateError
from ...common.jsontext import parse

_FLAGS = ("is_error", "isError")
_FAILED_WORDS = {
    "status": ("error", "failed", "incomplete"),  # Bedrock, LangChain and OpenAI's Responses.
    "state": ("output-error", "output-denied"),  # Vercel's UI messages.
    "type": ("tool-error", "error-text", "error-json", "execution-denied", "invalid_tool_call"),
    "part_kind": ("retry-prompt",),  # pydantic-ai.
}
_WRAPPERS = ("text", "json", "value")
_SUCCESSES = (None, "success", "OUTCOME_OK", "OUTCOME_UNSPECIFIED")
# OpenAI's messages have no flag, so the Agents SDK, pydantic-ai and LangGraph say it in fixed words.
_FRAMEWORKS_WORDS = re.compile(
    r"(?s)An error occurred while (?:running the tool|parsing tool arguments)\."
    r"|Tool execution was not approved\.\Z"
    r"|.*\n\nFix the errors and try again\.\Z"
    r"|Error.*(?:\n Please fix (?:your mistakes|the error and try again)| is not a valid tool, .*)\.\Z"
)


def is_marked_failed(source: dict[str, Any]) -> bool:
    """Whether a provider's object for a call or a result says so. A tool's own data is no such object."""
    return (
        any(source.get(flag) is True for flag in _FLAGS)
        or any(source.get(key) in words for key, words in _FAILED_WORDS.items())
        or source.get("outcome") not in _SUCCESSES  # pydantic-ai's, and Gemini's for code.
        or bool(source.get("error"))
    )


def tells_of_failure(content: Any) -> bool:
    """Whether what a tool gave back is an error in a standard form. Its own `status` is only data."""
    if isinstance(content, str):
        if not content.startswith(("{", "[", '"')):
            return bool(_FRAMEWORKS_WORDS.match(content))
        with suppress(LlmgateError):
            return tells_of_failure(parse(content))
    elif isinstance(content, list):
        return len(content) == 1 and tells_of_failure(content[0])
    elif isinstance(content, dict):
        keys = {key for key, value in content.items() if value is not None}
        kind = str(content.get("type"))
        return (
            any(content.get(flag) is True for flag in _FLAGS)  # MCP's result.
            or (keys == {"error"} and bool(content["error"]))
            or kind in _FAILED_WORDS["type"]
            or kind.endswith("_tool_result_error")  # Of one of Anthropic's own tools.
            or any(keys - {"type"} == {key} and tells_of_failure(content[key]) for key in _WRAPPERS)
        )
    return False
