"""The tool calls in a case's `trace`, for the checks on calls."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import asdict

from ...common.errors import some
from ...common.jsontext import Row, parse_cell
from ..case import Case
from ..traffic import TRACE
from .calls import all_calls
from .made_calls import MadeCall, MadeCalls, made_calls
from .model import Call, Conversation, Part, Turn, UnknownShape
from .reading import looks_like_conversation, read, read_if_possible
from .trace import FUNCTION, HISTORY, gap_in_trace, marks_of


class Trace(NamedTuple):
    conversation: Conversation
    sources: list[str | None]  # Of each turn.


def has_trace(case: Case) -> bool:
    """A column of the user's with that name may hold something else, such as a link."""
    return bool(case.traffic or (case.extra and looks_like_conversation(case.get(TRACE))))


def _read_trace(case: Case) -> Trace:
    """That of the stored calls, even if the user has a column of that name. Without those, that column."""
    cell = case.traffic[TRACE] if case.traffic else case.get(TRACE)
    if cell == []:
        return Trace(Conversation(), [])
    try:
        conversation = read(cell)
    except UnknownShape as error:
        raise UnknownShape(f"in the column `{TRACE}`, {error}") from None
    if conversation is None:  # As after a `redact` that changes its keys.
        raise UnknownShape(f"the column `{TRACE}` holds no messages")
    messages = parse_cell(cell) if isinstance(cell, str) else cell
    if gap := gap_in_trace(messages):
        raise UnknownShape(gap)
    if not (isinstance(messages, list) and any(map(_is_marked, messages))):
        return Trace(conversation, [None] * len(conversation.turns))
    if len(messages) != len(conversation.turns):
        raise UnknownShape(f"the column `{TRACE}` has been edited")
    turns = list(map(_restored, conversation.turns, messages))
    denied = [
        call.id or ""
        for turn, message in zip(turns, messages, strict=True)
        for call in turn.calls
        if call.id in marks_of(message).get("denied", ())
    ]
    sources = [marks_of(message).get("source") for message in messages]
    return Trace(Conversation(turns, denied=denied), sources)


def _is_marked(message: Any) -> bool:
    calls = message.get("tool_calls") if isinstance(message, dict) else None
    return any(map(marks_of, [message, *(calls or ())]))


def _restored(turn: Turn, message: Row) -> Turn:
    """Its calls get back what a chat message has no key for, such as a tool's server."""
    written = iter(message.get("tool_calls") or ())
    parts: list[Part] = []
    for part in turn.parts:
        if isinstance(part, Call) and (marks := marks_of(next(written))):
            fields = asdict(part) | {"written": part.readable_arguments()} | marks
            part = msgspec.convert(fields, Call)
        parts.append(part)
    return Turn(turn.role, parts)


def traced_calls(case: Case, watched: Sequence[str]) -> MadeCalls:
    """Raises UnknownShape where one more might be out of sight, as `all_calls` does."""
    conversation, sources = trace = _read_trace(case)
    written = [turn for turn, source in zip(conversation.turns, sources, strict=True) if not source]
    calls = all_calls([Conversation(written, conversation.notes)], watched)
    found = made_calls(conversation)
    own = [made for made in found.calls if sources[made.place.turn] != HISTORY]
    for made in own:
        short = made.call.name.rpartition(":")[2]
        is_meant = short in watched and not any(call.goes_by(short) for call in calls)
        if is_meant and sources[made.place.turn] == FUNCTION:
            raise UnknownShape(f"the call to {made.call.name} may stand for {short}")
    said = _said_before(trace, _user_turns(case))
    for made in own:
        made.user_said = said[made.place.turn]
        made.place = made.place._replace(in_trace=True)
        made.result_place = made.result_place and made.result_place._replace(in_trace=True)
    earlier = made_calls(Conversation(), history=read_if_possible(case.input)).earlier
    return MadeCalls(own, found.loose_results, earlier)


def refuse_hidden_calls(case: Case, shown: Sequence[MadeCall], watched: Sequence[str]) -> None:
    """An output with calls speaks for itself. But it may lack one, such as a sub-agent's."""
    calls = [made.call for made in traced_calls(case, watched).calls]
    traced = Counter(call.name for call in calls if any(map(call.is_named, watched)))
    if hidden := traced - Counter(made.call.name for made in shown):
        raise UnknownShape(
            f"its `{TRACE}` has a call to {some(hidden)} that it lacks; check that with `column: {TRACE}`"
        )


def _user_turns(case: Case) -> list[str]:
    """What the user really said. In a trace, a guardrail's prompt or a sub-agent's task has that role too."""
    output = read_if_possible(case.output) or Conversation()
    if said := [turn.text or "" for turn in output.turns if turn.is_from_user]:
        return said
    if history := read_if_possible(case.input):
        last = history.last_text("user")
        return [] if last is None else [last]
    is_plain = isinstance(case.input, str) and not case.input.lstrip().startswith(("{", "["))
    return [case.input] if is_plain else []


def _said_before(trace: Trace, said: list[str]) -> list[str | None]:
    """For each turn, the user's latest before it. None where the trace does not show which that is."""
    turns = trace.conversation.turns
    if len(said) == 1:
        return [said[0]] * len(turns)
    known = [text.strip() for text in said]
    found = {
        n: text
        for n, turn in enumerate(turns)
        if turn.is_from_user and (text := (turn.text or "").strip()) in known
    }
    if [text for text, _ in groupby(found.values())] != [text for text, _ in groupby(known)]:
        return [None] * len(turns)
    latest: list[str | None] = []
    for n in range(len(turns)):
        latest.append(found.get(n, latest[-1] if latest else None))
    for start, end in pairwise(found):
        unsure = _may_begin(trace, range(start + 1, end), found[end])
        latest[unsure:end] = [None] * (end - unsure)
    return latest


def _may_begin(trace: Trace, before: range, said: str) -> int:
    """The app may act on a user's turn before a model sees it as it is: in a prompt, or in a function."""
    turns = trace.conversation.turns
    quoting = (n for n in before if turns[n].role in ("system", "user"))
    start = next((n for n in quoting if said in (turns[n].text or "")), before.stop)
    replies = (n for n in before if n < start and turns[n].role == "assistant")
    return max((n + 1 for n in replies if not trace.sources[n]), default=before.start)
