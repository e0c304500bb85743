"""A case's `trace` in words, for people."""

from ...common.jsontext import Row, as_text
from .model import Conversation
from .reading import read_if_possible
from .trace import FUNCTION, HISTORY, UNREADABLE, gap_in_trace, marks_of
from .write import transcript

_SPEAKERS: dict[str | None, str] = {HISTORY: "earlier", FUNCTION: "app", UNREADABLE: "unreadable"}


def speakers_in_trace(messages: list[Row]) -> list[str]:
    """Each message's role, or a word for where it came from if no model wrote it."""
    return [_SPEAKERS.get(marks_of(m).get("source"), str(m.get("role"))) for m in messages]


def trace_as_text(messages: list[Row], *, with_prompts: bool = True) -> str:
    """A line for each text, call and result."""
    return "\n".join(
        # The transcript of one message starts with its role.
        speaker + transcript(message).removeprefix(str(message.get("role")))
        for message, speaker in zip(messages, speakers_in_trace(messages), strict=True)
        if with_prompts or speaker != "system"
    )


def calls_as_text(messages: list[Row]) -> str:
    """The tool calls in one line, such as `look_up({"order":7}), refund({})`."""
    own = (m for m in messages if m.get("tool_calls") and marks_of(m).get("source") != HISTORY)
    calls = (read_if_possible(list(own)) or Conversation()).calls
    words = [f"{call.name}({as_text(call.readable_arguments())})" for call in calls]
    if gap_in_trace(messages):
        words.append("(a model call could not be read)")
    return ", ".join(words)
