"""The check on which tools an agent calls, and when."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

from msgspec import Meta

from ..cases.conversation import CALL_COLUMNS, Call, MadeCall, Result, name_fits
from ..common.errors import FieldError, count, some
from ..common.jsontext import show
from ..common.language import composed
from ..common.spec import Word
from .agents import Fault, OnCalls, refuse_bad_pattern
from .base import doc
from .counts import Count
from .patterns import searcher
from .view import Spot, Unreadable, View


class ToolSequence(OnCalls, frozen=True, kw_only=True, tag="tool-sequence"):
    """Its tool calls follow rules on which tools it uses, in what order, and how often.

    In a tool's name, `*` stands for any characters. A call that failed does not count as done,
    but it does count against `forbidden` and the other limits.
    Example:
        >>> call = {"type": "function", "function": {"name": "refund", "arguments": "{}"}}
        >>> check = lg.checks.ToolSequence(forbidden=["refund"])
        >>> lg.assert_passes("It ships today.", check)
        >>> lg.assert_passes({"role": "assistant", "tool_calls": [call]}, check)
        Traceback (most recent call last):
        AssertionError: tool-sequence: output calls refund, which is forbidden
    """

    required: Annotated[
        list[Word], doc("Tools that it must call. One listed twice must be called twice.")
    ] = []
    forbidden: Annotated[list[Word], doc("Tools that it must not call.")] = []
    allowed: Annotated[
        Annotated[list[Word], Meta(min_length=1)] | None,
        doc("The only tools that it may call. Default: all."),
    ] = None
    order: Annotated[
        list[Word], doc("Tools that it must all call. Their first calls must come in this order.")
    ] = []
    after: Annotated[
        dict[Word, Word], doc("`{A: B}`: if it calls A, it has called B earlier.")
    ] = {}
    confirm: Annotated[
        dict[Word, Word],
        doc("`{A: PATTERN}`: the user's latest turn before a call to A matches the pattern."),
    ] = {}
    max_calls: Annotated[Count | None, doc("The most calls.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self._tool_names() and self.max_calls is None:
            raise FieldError(
                "required",
                "or `forbidden`, `allowed`, `order`, `after`, `confirm` or `max_calls` is needed: "
                "without one every case passes",
            )
        needed = {*self.required, *self.order}
        if both := sorted(n for n in needed if any(name_fits(p, n) for p in self.forbidden)):
            raise FieldError("forbidden", f"lists {some(both)}, which must be called as well")
        if circular := [tool for tool, first in self.after.items() if tool == first]:
            raise FieldError("after", f"puts {circular[0]} after itself")
        for pattern in self.confirm.values():
            refuse_bad_pattern("confirm", pattern)

    @property
    def _reads(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*CALL_COLUMNS, "input") if self.confirm else CALL_COLUMNS

    def _tool_names(self) -> list[str]:
        wanted = [*self.required, *self.order, *self.after.values(), *(self.allowed or ())]
        return wanted + self._restricted()

    def _restricted(self) -> list[str]:
        """The tools for which a call that is out of sight would pass."""
        return [*self.forbidden, *self.after, *self.confirm]

    def _faults(self, view: View) -> Iterator[Fault]:
        found = view.made_calls(watched=self._restricted())
        calls = found.calls
        if banned := [made for made in calls if self._bans(made.call)]:
            names = some(dict.fromkeys(made.call.name for made in banned))
            spots = tuple(Spot(made.place, "forbidden") for made in banned)
            yield Fault(f"calls {names}, which is forbidden", spots)
        if not self.negate and (needed := [made for made in calls if self._needs(made.call)]):
            refuse_call_with_no_result(view, needed)
            refuse_loose_failure(view, (result for result in found.loose_results if result.failed))
        yield from self._missing(calls)
        yield from self._out_of_order(calls)
        if self.max_calls is not None and len(calls) > self.max_calls:
            words = f"makes {count(len(calls), 'call')}, but may make at most {self.max_calls}"
            first_over = Spot(calls[self.max_calls].place, "over the limit")
            yield Fault(f"{words}: {_names(calls)}", (first_over,))
        yield from self._unprepared(calls, found.earlier)
        yield from self._unconfirmed(view, calls)

    def _bans(self, call: Call) -> bool:
        if self.allowed and not any(map(call.is_named, self.allowed)):
            return True
        return any(map(call.is_named, self.forbidden))

    def _needs(self, call: Call) -> bool:
        return any(map(call.is_named, (*self.required, *self.order, *self.after.values())))

    def _is_done(self, made: MadeCall) -> bool:
        """Negated, `required` bans a tool, and what it must not do, it must not try."""
        return self.negate or not made.failed

    def _missing(self, calls: list[MadeCall]) -> Iterator[Fault]:
        def times(name: str) -> int:
            return sum(made.call.is_named(name) for made in calls if self._is_done(made))

        if missing := [n for n in dict.fromkeys(self.required + self.order) if not times(n)]:
            if tries := [made for made in calls if any(map(made.call.is_named, missing))]:
                spots = tuple(Spot(made.place, "failed") for made in tries)
                yield Fault(f"never calls {some(missing)} with success: {_names(calls)}", spots)
            else:
                said = f"its calls are {_names(calls)}" if calls else "it makes no call"
                yield Fault(f"never calls {some(missing)}; {said}")
        for name, wanted in Counter(self.required).items():
            if times(name) < wanted:
                yield Fault(
                    f"calls {name} {count(times(name), 'time')}, but must call it {wanted} times"
                )

    def _out_of_order(self, calls: list[MadeCall]) -> Iterator[Fault]:
        early = self._before_its_turn(calls)
        rest = filter(self._is_done, calls)
        if early or not all(any(made.call.is_named(name) for made in rest) for name in self.order):
            words = f"must call {some(self.order, 10)} in that order; its calls are {_names(calls)}"
            yield Fault(words, (Spot(early.place, "too early"),) if early else ())

    def _before_its_turn(self, calls: list[MadeCall]) -> MadeCall | None:
        """The first call to a tool of `order` while one that is listed before it is still to be done."""
        order, reached = list(dict.fromkeys(self.order)), 0
        for made in calls:
            fitting = [n for n, name in enumerate(order) if made.call.is_named(name)]
            if reached in fitting:
                if self._is_done(made):
                    reached += 1
            elif fitting and fitting[0] > reached:
                return made
        return None

    def _unprepared(self, calls: list[MadeCall], history: Sequence[Call]) -> Iterator[Fault]:
        for n, made in enumerate(calls):
            for tool, first in self.after.items():
                # In `{"*": log_in}`, log_in itself needs nothing before it.
                is_exempt = name_fits(tool, first) and made.call.is_named(first)
                is_met = any(call.is_named(first) for call in history)
                if is_exempt or is_met or not made.call.is_named(tool):
                    continue
                tries = [other for other in calls[:n] if other.call.is_named(first)]
                earlier = list(filter(self._is_done, tries))
                if all(_is_answered_after(other, made) for other in earlier):
                    lacking = "a successful call to" if tries else "an earlier call to"
                    lacking = "waiting for the result of" if earlier else lacking
                    spot = Spot(made.place, f"needs {first} first")
                    yield Fault(f"calls {made.call.name} without {lacking} {first}", (spot,))

    def _unconfirmed(self, view: View, calls: list[MadeCall]) -> Iterator[Fault]:
        for made in calls:
            for tool, pattern in self.confirm.items():
                if not made.call.is_named(tool):
                    continue
                said = _user_said(view, made)
                if not searcher(composed(pattern))(composed(said)):
                    yield Fault(
                        f"calls {made.call.name}, but the user's latest turn does not match "
                        f"/{pattern}/: {show(said)}",
                        (Spot(made.place, "not confirmed"),),
                    )


def refuse_loose_failure(view: View, failures: Iterable[Result]) -> None:
    """A failure that is tied to no call could be that of any call which seems done."""
    if loose := next(iter(failures), None):
        raise Unreadable(
            f"in {view.name}, a result is a failure, but its id and its position "
            f"do not tell which call failed: {show(loose.content)}"
        )


def refuse_call_with_no_result(view: View, needed: Iterable[MadeCall]) -> None:
    """Where only the trace has a call, a model has asked for it. Only a result shows that the app ran it."""
    for made in needed if view.column == "output" else ():
        is_open = made.result is None and not made.failed and made.call.needs_the_app
        if made.place.in_trace and is_open:
            raise Unreadable(
                f"the model asked for {made.call.name}, but nothing shows that the app ran it; "
                "to check only what the model asks for, give `column: trace`"
            )


def _names(calls: list[MadeCall]) -> str:
    return some((made.call.name + (" (failed)" if made.failed else "") for made in calls), 10)


def _is_answered_after(earlier: MadeCall, made: MadeCall) -> bool:
    """Whether the model asked for both at once, and so had not seen the earlier one's result."""
    answer, place = earlier.result_place, made.place
    return answer is not None and not answer.in_column and not place.in_column and answer > place


def _user_said(view: View, made: MadeCall) -> str:
    """If the output starts with the assistant's reply, the user's turn is the input."""
    if made.user_said is not None:
        return made.user_said
    turns = view.conversation.turns if view.conversation else []
    has_no_place = made.place.in_column and any(turn.is_from_user for turn in turns)
    if view.case.input is not None and not (has_no_place or made.place.in_trace):
        asked = View(view.case, "input", view.case.input)
        is_plain = isinstance(asked.value, str) and asked.text and not asked.opens_json()
        if asked.conversation or is_plain:
            return asked.read()
    raise Unreadable(
        f"{view.name} calls {made.call.name}, but neither it nor the input shows what the user "
        "said before that call"
    )
