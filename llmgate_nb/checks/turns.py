"""Put a check on text to all of a conversation's turns, to any of them, or to one by its number."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .view import Reach, Unreadable, View

Ask = Callable[[View], bool]


class Decider(NamedTuple):
    """The turn that decided the answer, with the part of the check's argument that it was asked."""

    turn: View
    value: Any
    speaks_for_all: bool = False  # No turn answered yes, and this one is the example.


class OverTurns(NamedTuple):
    """`parts` are the questions that may each be answered in a different turn, with their values."""

    parts: Sequence[tuple[Ask, Any]]
    needs_every_turn: bool
    reach: Reach
    strip_fence: bool
    number: int | None  # Of the user's message to whose answer alone it is put.

    def ask(self, view: View) -> bool:
        turns = self._turns(view)
        if self.needs_every_turn:
            return all(ask(turn) for turn in turns for ask, _ in self.parts)
        return all(_first_yes(ask, turns) for ask, _ in self.parts)

    def decider(self, view: View) -> Decider | None:
        """For a view that failed. None if there was nothing to ask."""
        turns = self._turns(view)
        if self.needs_every_turn:
            return next(Decider(t, value) for t in turns for ask, value in self.parts if not ask(t))
        found = None
        for ask, value in self.parts:
            if (turn := _first_yes(ask, turns)) is None:
                return Decider(turns[-1], value, speaks_for_all=len(turns) > 1)
            found = found or Decider(turn, value)
        return found

    def _turns(self, view: View) -> list[View]:
        if self.number is None:
            turns = view.each_turn(with_arguments=self.reach == "arguments")
        else:
            turns = view.at_turn(self.number).within(self.reach)
        return [turn.unfenced() for turn in turns] if self.strip_fence else turns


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
