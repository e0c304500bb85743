"""Each call with what surrounds it: where it stands, its result, and what the user last said."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from msgspec.structs import replace as with_fields

from ...common.jsontext import NotJson, as_text, parse
from .model import Call, Conversation, Result, Turn

# Providers put a tool's text in an object with one of these keys.
_WRAPPERS = ("text", "value", "result", "output", "content", "error")


class Place(NamedTuple):
    """A turn and a part of it, counted from 0."""

    turn: int
    part: int | None = None  # None for the whole turn.
    in_column: bool = False  # In a column of calls, and not in the output.
    in_trace: bool = False  # In the case's `trace`, and not in the output.


@dataclass(slots=True, eq=False)
class MadeCall:
    call: Call
    place: Place
    user_said: str | None = None  # None if no turn of the user's is known to come before it.
    result: Result | None = None
    result_place: Place | None = None
    was_denied: bool = False  # It needed approval and did not get it, so it never ran.

    @property
    def failed(self) -> bool:
        """Whether it is known not to have succeeded. A call with no result is not."""
        return self.was_denied or self.call.failed or bool(self.result and self.result.failed)


class MadeCalls(NamedTuple):
    calls: list[MadeCall]
    loose_results: list[Result]  # Those of which we cannot tell the call.
    earlier: Sequence[Call] = ()  # Those of the history in the app's input, unless they failed.


def made_calls(
    own: Conversation, column: Conversation | None = None, history: Conversation | None = None
) -> MadeCalls:
    """The calls of an output and of the column beside it. Those that only repeat `history` are not."""
    in_output = _paired(own, in_column=False)
    start = repeated_turns(own, history)
    calls = _once_each([made for made in in_output.calls if made.place.turn >= start])
    loose = in_output.loose_results
    if column is not None:
        in_column = _paired(column, in_column=True)
        calls, loose = _merged(calls, in_column.calls), in_column.loose_results + loose
    follows_history = start > 0 or not any(turn.is_from_user for turn in own.turns)
    earlier = _paired(history, in_column=False).calls if history and follows_history else []
    return MadeCalls(calls, loose, [made.call for made in earlier if not made.failed])


def repeated_turns(own: Conversation, history: Conversation | None) -> int:
    """How many of an output's first turns are its input's. LangGraph, for one, returns them too."""
    # A history that ends with a tool's result is this very task, partly done.
    if history is None or not history.by("assistant") or not history.turns[-1].is_from_user:
        return 0
    given = [turn for turn in history.turns if turn.role != "system"]
    first = [(n, turn) for n, turn in enumerate(own.turns) if turn.role != "system"][: len(given)]
    if len(first) < len(given) or not all(map(_is_repeat, given, (turn for _, turn in first))):
        return 0
    end = first[-1][0] + 1
    return end if own.turns[end:] else 0


def _is_repeat(given: Turn, turn: Turn) -> bool:
    says_the_same = given.role == turn.role and (given.text or "") == (turn.text or "")
    has_as_many_calls = len(given.calls) == len(turn.calls)
    return says_the_same and has_as_many_calls and all(map(Call.repeats, given.calls, turn.calls))


def _once_each(calls: list[MadeCall]) -> list[MadeCall]:
    """An approved request and the call that follows it are one call."""
    kept: list[MadeCall] = []
    for made in calls:
        waiting = (m for m in kept if m.call.needs_approval and not m.was_denied)
        request = next((m for m in waiting if m.call.repeats(made.call)), None)
        if request and not made.call.needs_approval:
            kept.remove(request)
        kept.append(made)
    return kept


def _merged(own: list[MadeCall], column: list[MadeCall]) -> list[MadeCall]:
    """The output knows the order best, unless the column has calls that it lacks, as a trace's does."""
    twins: dict[MadeCall, MadeCall] = {}
    calls = []
    for made in column:
        twin = next((m for m in own if m not in twins and m.call.repeats(made.call)), None)
        if twin:
            call = with_fields(made.call, failed=made.failed or twin.call.failed)
            twins[twin] = replace(twin, call=call, result=twin.result or made.result)
        calls.append(twins[twin] if twin else made)
    if len(twins) == len(column):
        return [twins.get(made, made) for made in own]
    return calls + [made for made in own if made not in twins]


def _paired(conversation: Conversation, *, in_column: bool) -> MadeCalls:
    found = MadeCalls([], [])
    user_said = None
    # Results with no id, which wait until we know whether there is one for each call.
    unnamed: list[tuple[Result, Place]] = []
    for number, turn in enumerate(conversation.turns):
        if turn.is_from_user:
            user_said = turn.text or ""
        for position, part in enumerate(turn.parts):
            place = Place(number, position, in_column)
            if isinstance(part, Call):
                _pair_in_order(found, unnamed)
                unnamed = []
                is_denied = part.needs_approval and part.id in conversation.denied
                found.calls.append(MadeCall(part, place, user_said, was_denied=is_denied))
            elif isinstance(part, Result):
                if made := _caller(found.calls, part, turn, place):
                    made.result, made.result_place = part, place
                else:
                    unnamed.append((part, place))
    _pair_in_order(found, unnamed)
    return found


def _caller(calls: list[MadeCall], result: Result, turn: Turn, place: Place) -> MadeCall | None:
    """Models reuse ids within a conversation, so a result goes to the latest turn that has its id."""
    if result.call_id:
        waiting = [m for m in calls if m.call.id == result.call_id and m.result is None]
        return next((m for m in waiting if m.place.turn == waiting[-1].place.turn), None)
    if not calls or calls[-1].place.turn != place.turn or calls[-1].result is not None:
        return None
    # A list of calls has each result right after its call. Several results in a row are by order.
    position = place.part or 0
    is_alone = not any(isinstance(part, Result) for part in turn.parts[position + 1 :][:1])
    return calls[-1] if is_alone else None


def _pair_in_order(found: MadeCalls, results: list[tuple[Result, Place]]) -> None:
    if not results:
        return
    calls = found.calls
    waiting = [m for m in calls if m.result is None and m.place.turn == calls[-1].place.turn]
    ids_differ = any(r.call_id for r, _ in results) and any(m.call.id for m in waiting)
    if ids_differ or len(waiting) != len(results):
        found.loose_results.extend(result for result, _ in results)
        return
    # Calls that ran at the same time may answer in any order, so a result's name beats its place.
    for result, place in sorted(results, key=lambda pair: pair[0].tool is None):
        named = (m for m in waiting if result.tool is None or m.call.goes_by(result.tool))
        if made := next(named, waiting[0] if len(results) == 1 else None):
            made.result, made.result_place = result, place
            waiting.remove(made)
        else:
            found.loose_results.append(result)


def result_texts(result: Result) -> list[str]:
    """A result as text, and also the text inside it where a provider has wrapped that."""
    return [as_text(result.content), *_unwrapped(result.content)]


def _unwrapped(content: Any) -> Iterator[str]:
    if isinstance(content, str) and content.lstrip().startswith(("{", "[", '"')):
        with suppress(NotJson):
            inner = parse(content)
            yield from [inner] if isinstance(inner, str) else _unwrapped(inner)
    elif isinstance(content, list):
        for item in content:
            yield from _unwrapped(item)
    elif isinstance(content, dict):
        for inner in filter(None, map(content.get, _WRAPPERS)):
            yield as_text(inner)
            yield from _unwrapped(inner)
