"""Pair the items of two lists, in any order."""

from collections import deque
from collections.abc import Callable


def most_pairs(
    lefts: int, rights: int, fits: Callable[[int, int], bool], start: dict[int, int]
) -> dict[int, int]:
    """As many pairs of indexes that fit as there can be, each index in at most one.

    Taking the first that fits is not enough: with a tolerance of 1, [2, 1] must pair with [2, 3].
    So an item may take another's partner, if that one can find a new one. `start` holds pairs
    that are known to fit.
    """
    right_of = dict(start)
    left_of = {right: left for left, right in start.items()}

    def chain_from(first: int) -> list[tuple[int, int]]:
        """The new pairs that give `first` a partner and leave nobody without theirs."""
        wanted_by: dict[int, int] = {}
        waiting = deque([first])
        while waiting:
            left = waiting.popleft()
            for right in range(rights):
                if right in wanted_by or not fits(left, right):
                    continue
                wanted_by[right] = left
                if right in left_of:
                    waiting.append(left_of[right])
                    continue
                chain = [(left, right)]
                while left != first:
                    given_up = right_of[left]
                    left = wanted_by[given_up]
                    chain.append((left, given_up))
                return chain
        return []

    for first in range(lefts):
        if first not in right_of:
            for left, right in chain_from(first):
                right_of[left], left_of[right] = right, left
    return right_of
