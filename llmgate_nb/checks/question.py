"""Put one check to one view: to its last answer, to all its turns, to any, or to one by number."""
# ruff: noqa: SLF001 (this module calls the hooks of a check)

from typing import Any, NamedTuple

from ..cases.conversation import Place
from .base import Ask, Check, watched
from .paths import Steps
from .view import Reach, Spot, Unreadable, View


class _Decider(NamedTuple):
    """The turn that decided the answer, with the part of the check's argument that it was asked."""

    turn: View
    value: Any
    speaks_for_all: bool = False  # No turn answered yes, and this one is the example.


class Question:
    """A check, ready to take an argument and be put to views."""

    def __init__(self, check: Check) -> None:
        self._check = check
        # A check for leaks reads every turn and more, whatever `turns` says.
        self._by_turns = check.turns != "last" and not check.leak
        self._needs_every_turn = check.turns != "any" and not check.negate
        self.reach: Reach = "turns" if self._by_turns else check._reach()
        self.warnings = check._warnings
        # The guard takes time, and our own checks need none. A user's subclass of Check does.
        is_ours = type(check).__module__.startswith("llmgate_nb.")
        self._plain = check._ask if is_ours else lambda value: watched(check._ask(value))
        # Raises LlmgateError for a bad argument.
        self.with_value = self._over_turns if self._by_turns else self._plain

    def fault(self, view: View, value: Any) -> tuple[str, Steps]:
        """Why a view failed, in words that quote no leak, and where."""
        check = self._check
        if self._by_turns and (decider := self._decider(view, value)):
            reason = check._reason(decider.turn, decider.value)
            return f"no turn passes; {reason}" if decider.speaks_for_all else reason, ()
        reason = check._reason(view, value)
        if check.leak and not check._masks:
            reason = f"{check.path or check.column} holds a leak (not shown)"
        return reason, check._steps(view, value)

    def spots(self, view: View, value: Any) -> list[Spot]:
        """The calls or the turn at fault in a view that failed."""
        if not self._by_turns:
            return self._check._spots(view, value)
        decider = self._decider(view, value)
        if decider is None or decider.speaks_for_all or decider.turn.turn is None:
            return []
        return [Spot(Place(decider.turn.turn), "fails in this turn")]

    def _over_turns(self, value: Any) -> Ask:
        parts = self._parts(value)

        def ask_turns(view: View) -> bool:
            turns = self._turns(view)
            if self._needs_every_turn:
                return all(ask(turn) for turn in turns for ask, _ in parts)
            return all(_first_yes(ask, turns) for ask, _ in parts)

        return ask_turns

    def _decider(self, view: View, value: Any) -> _Decider | None:
        """For a view that failed. None if there was nothing to ask."""
        parts, turns = self._parts(value), self._turns(view)
        if self._needs_every_turn:
            return next(_Decider(t, part) for t in turns for ask, part in parts if not ask(t))
        found = None
        for ask, part in parts:
            if (turn := _first_yes(ask, turns)) is None:
                return _Decider(turns[-1], part, speaks_for_all=len(turns) > 1)
            found = found or _Decider(turn, part)
        return found

    def _parts(self, value: Any) -> list[tuple[Ask, Any]]:
        """The questions that may each be answered in a different turn, with their values."""
        parts = self._check._parts(value) if self._check.turns == "any" else [value]
        return [(self._plain(part), part) for part in parts]

    def _turns(self, view: View) -> list[View]:
        check = self._check
        if isinstance(check.turns, int):
            turns = view.at_turn(check.turns).within(check._reach())
        else:
            turns = view.each_turn(with_arguments=check._reach() == "arguments")
        return [turn.unfenced() for turn in turns] if check.strip_fence else turns


def _first_yes(ask: Ask, turns: list[View]) -> View | None:
    """A turn that cannot be read might have been a yes, so without another there is no answer."""
    unreadable = None
    for turn in turns:
        try:
            if ask(turn):
                return turn
        except Unreadable as error:
            unreadable = str(error)
    if unreadable:
        raise Unreadable(unreadable)
    return None
