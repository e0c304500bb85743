"""Each call with what surrounds it: where it stands, its result, and what the user last said."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...common.jsontext import as_text
from .model import Call, Conversation, Result, Turn

# Providers put a tool's text in an object with one of these keys.
_WRAPPERS = ("text", "value", "result", "output", "content", "error")


class Place(NamedTuple):
    """A turn and a part of it, counted from 0."""

    turn: int
    part: int | None = None  # None for the whole turn.
    in_column: bool = False  # In a column of calls, and not in the output.


@dataclass(slots=True, eq=False)
class MadeCall:
    call: Call
    place: Place
    user_said: str | None = None  # None if no turn of the user's is known to come before it.
    result: Result | None = None
    result_place: Place | None = None


class MadeCalls(NamedTuple):
    calls: list[MadeCall]
    loose_results: list[Result]  # Those of which we cannot tell the call.


def made_calls(own: Conversation, column: Conversation | None = None) -> MadeCalls:
    """The calls of an output and of the column beside it, in the order that `all_calls` gives."""
    in_output = _paired(own, in_column=False)
    if column is None:
        return in_output
    in_column = _paired(column, in_column=True)
    calls, left = [], in_output.calls
    for made in in_column.calls:
        if twin := next((other for other in left if other.call.repeats(made.call)), None):
            left.remove(twin)
            calls.append(replace(twin, call=made.call, result=twin.result or made.result))
        else:
            calls.append(made)
    return MadeCalls(calls + left, in_column.loose_results + in_output.loose_results)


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
                found.calls.append(MadeCall(part, place, user_said))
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
    for made, (result, place) in zip(waiting, results, strict=True):
        made.result, made.result_place = result, place


def result_texts(result: Result) -> list[str]:
    """A result as text, and also the text inside it where a provider has wrapped that."""
    return [as_text(result.content), *_unwrapped(result.content)]


def _unwrapped(content: Any) -> Iterator[str]:
    if isinstance(content, list):
        for item in content:
            yield from _unwrapped(item)
    elif isinstance(content, dict):
        filled = [key for key, value in content.items() if key != "type" and value]
        if len(filled) == 1 and filled[0] in _WRAPPERS:
            yield as_text(content[filled[0]])
            yield from _unwrapped(content[filled[0]])
