"""Where two JSON values differ: an output and its expected value, a call's arguments, two requests."""

from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from msgspec import UNSET

from ..common.jsontext import same
from .paths import Steps, path_of


class Place(NamedTuple):
    """What two values hold at one place. A side that has nothing there is UNSET."""

    steps: Steps
    expected: Any
    found: Any

    @property
    def name(self) -> str:
        """Such as `messages[0].content`. It is empty for the whole value."""
        return path_of(self.steps).removeprefix("$").removeprefix(".")

    @property
    def key(self) -> str | None:
        """Its key, if it is in an object."""
        return self.steps[-1] if self.steps and isinstance(self.steps[-1], str) else None


def places(
    expected: Any, found: Any, steps: Steps = (), is_whole: Callable[[Any], bool] | None = None
) -> Iterator[Place]:
    """Walk two values side by side, for as long as both are objects or both are lists.

    The walk also ends at each expected part that `is_whole`.
    """
    if is_whole and is_whole(expected):
        yield Place(steps, expected, found)
    elif isinstance(expected, dict) and isinstance(found, dict):
        for key in expected | found:
            parts = expected.get(key, UNSET), found.get(key, UNSET)
            yield from places(*parts, (*steps, key), is_whole)
    elif isinstance(expected, list) and isinstance(found, list):
        for index, parts in enumerate(zip_longest(expected, found, fillvalue=UNSET)):
            yield from places(*parts, (*steps, index), is_whole)
    else:
        yield Place(steps, expected, found)


def differences(expected: Any, found: Any, *, exact: bool = False) -> Iterator[Place]:
    """With `exact`, 1 also differs from 1.0."""
    for place in places(expected, found):
        is_retyped = type(place.expected) is not type(place.found)
        if (exact and is_retyped) or not same(place.expected, place.found):
            yield place
