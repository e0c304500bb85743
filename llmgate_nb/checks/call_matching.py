"""Pair the calls that were made with those expected, and say how two calls' arguments differ."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import UNSET

from ..common.jsontext import same, show
from .paths import Steps


class Difference(NamedTuple):
    """`found` or `wanted` is UNSET where that side lacks the argument."""

    steps: Steps
    found: Any
    wanted: Any

    def words(self) -> str:
        spelt = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in self.steps)
        name = f"`{spelt.removeprefix('.')}`" if spelt else "the arguments"
        if self.found is UNSET:
            return f"without {name}, which must be {show(self.wanted, 60)}"
        if self.wanted is UNSET:
            return f"with {name} = {show(self.found, 60)}, which is not expected"
        return f"with {name} = {show(self.found, 60)}, not {show(self.wanted, 60)}"


def differences(found: Any, wanted: Any, partial: bool, steps: Steps = ()) -> Iterator[Difference]:
    """With `partial`, an object at any depth may have more keys. A list may not have more items."""
    if isinstance(found, dict) and isinstance(wanted, dict):
        for key in wanted if partial else wanted | found:
            pair = found.get(key, UNSET), wanted.get(key, UNSET)
            yield from differences(*pair, partial, (*steps, key))
    elif isinstance(found, list) and isinstance(wanted, list):
        for n in range(max(len(found), len(wanted))):
            pair = _item(found, n), _item(wanted, n)
            yield from differences(*pair, partial, (*steps, n))
    elif not same(found, wanted):
        yield Difference(steps, found, wanted)


def _item(items: list[Any], position: int) -> Any:
    return items[position] if position < len(items) else UNSET


def most_pairs(options: Sequence[Sequence[int]]) -> dict[int, int]:
    """A maximum bipartite matching. `options[n]` lists what n may pair with; each is used once.

    Taking the first that fits is not enough: a loose expectation could take the only call that
    a stricter one fits.
    """
    partner: dict[int, int] = {}
    owner: dict[int, int] = {}
    for start in range(len(options)):
        reached_from, free = _search(start, options, owner)
        # Each one on the path moves to the option that it reached, which frees its old one.
        while free is not None:
            mover = reached_from[free]
            released = partner.get(mover)
            partner[mover], owner[free] = free, mover
            free = released
    return partner


def _search(
    start: int, options: Sequence[Sequence[int]], owner: dict[int, int]
) -> tuple[dict[int, int], int | None]:
    """Breadth first, for an option that nobody has yet."""
    reached_from: dict[int, int] = {}
    queue = deque([start])
    while queue:
        seeker = queue.popleft()
        for option in options[seeker]:
            if option not in reached_from:
                reached_from[option] = seeker
                if option not in owner:
                    return reached_from, option
                queue.append(owner[option])
    return reached_from, None
