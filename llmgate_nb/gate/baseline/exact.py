"""The exact test of whether inputs pass less often than they did.

If the app has not changed, an input's old and new samples are interchangeable. Given how many of
them passed in all, the number of new passes is then hypergeometric. Each input scores its squared
drop in pass share, and the sum's distribution is the convolution of the inputs' own.

Chances are integers, in units of 2**-55, so every machine gives the same answer. They are rounded
down, which can only make a p-value larger.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from math import comb, lcm
from typing import NamedTuple

_BITS = 55
_SLOT_BYTES = 14  # Room for the product of two chances.
CERTAIN = 1 << _BITS
# A finer scale would slow the convolution, most of all with many inputs, and gain little.
_FINEST_SCALE, _MANY_INPUTS, _SCALE_FOR_MANY = 100, 2000, 16


class Passes(NamedTuple):
    passed: int
    samples: int

    def __str__(self) -> str:
        return f"{self.passed:,} of {self.samples:,}"


class Totals(NamedTuple):
    """All that the test takes as given about an input."""

    old_samples: int
    new_samples: int
    passed: int  # Among both.


class Distribution(NamedTuple):
    """`chances[n]` is the chance of the score `lowest + n`."""

    lowest: int
    chances: Sequence[int]


Pair = tuple[Passes, Passes]  # An input, before and now.
_ZERO = Distribution(0, (CERTAIN,))


def p_value(pairs: Iterable[Pair]) -> float:
    """The chance that an unchanged app drops this much or more."""
    counted = Counter(pairs)
    scale = scale_for((side.samples for pair in counted for side in pair), counted.total())
    observed, totals = 0, Counter[Totals]()
    for (old, new), inputs in counted.items():
        observed += inputs * _score(old, new, scale)
        totals[Totals(old.samples, new.samples, old.passed + new.passed)] += inputs
    if not observed:
        return 1.0
    lowest, chances = sum_by_chance(totals, scale)
    return (CERTAIN - sum(chances[: max(0, observed - lowest)])) / CERTAIN


def can_fail(pairs: Sequence[Pair], risk: float) -> bool:
    """Whether the test would notice if every new sample failed."""
    scale = scale_for((side.samples for pair in pairs for side in pair), len(pairs))
    chance = CERTAIN
    for old, new in pairs:
        # The sum is at its highest only when each input's score is.
        own = _score_by_chance(Totals(old.samples, new.samples, old.passed), scale)
        chance = chance * own.chances[-1] >> _BITS
        if chance / CERTAIN <= risk:
            return True
    return False


def scale_for(sample_counts: Iterable[int], inputs: int) -> int:
    """The score of an input that went from always passing to always failing."""
    finest = _FINEST_SCALE if inputs <= _MANY_INPUTS else _SCALE_FOR_MANY
    return min(lcm(*set(sample_counts)) ** 2, finest)


def sum_by_chance(totals: Mapping[Totals, int], scale: int) -> Distribution:
    """How the sum of the scores falls for an unchanged app. `totals` counts the inputs of each kind."""
    whole = _ZERO
    # As a power is found by squaring: thousands of inputs take only a few long convolutions.
    for bit in reversed(range(max(totals.values(), default=0).bit_length())):
        kinds = [kind for kind in sorted(totals) if totals[kind] >> bit & 1]
        one_of_each = _add_all([_score_by_chance(kind, scale) for kind in kinds])
        whole = _add(_add(whole, whole), one_of_each)
    return whole


def _score(old: Passes, new: Passes, scale: int) -> int:
    """The squared drop as a whole number. It is rounded up, so that every drop counts."""
    drop = max(0, old.passed * new.samples - new.passed * old.samples)
    return -(-drop * drop * scale // (old.samples * new.samples) ** 2)


@lru_cache(maxsize=4096)
def _score_by_chance(totals: Totals, scale: int) -> Distribution:
    old_samples, new_samples, passed = totals
    fewest, most = max(0, passed - old_samples), min(new_samples, passed)
    ways = comb(new_samples, fewest) * comb(old_samples, passed - fewest)
    by_score = Counter[int]()
    for now in range(fewest, most + 1):
        before = passed - now
        by_score[_score(Passes(before, old_samples), Passes(now, new_samples), scale)] += ways
        # The next term comes from this one, as `comb` is slow for a group of thousands.
        ways = ways * (new_samples - now) * before // ((now + 1) * (old_samples - before + 1))
    all_ways = by_score.total()
    return Distribution(0, [by_score[n] * CERTAIN // all_ways for n in range(max(by_score) + 1)])


def _add_all(parts: Sequence[Distribution]) -> Distribution:
    if len(parts) < 2:
        return parts[0] if parts else _ZERO
    half = len(parts) // 2
    return _add(_add_all(parts[:half]), _add_all(parts[half:]))


def _add(first: Distribution, second: Distribution) -> Distribution:
    """The distribution of the sum of two independent scores.

    With each list of chances packed into one long integer, a multiplication convolves them.
    """
    size = (len(first.chances) + len(second.chances) - 1) * _SLOT_BYTES
    product = (_packed(first.chances) * _packed(second.chances)).to_bytes(size, "little")
    chances = [
        int.from_bytes(product[start : start + _SLOT_BYTES], "little") >> _BITS
        for start in range(0, size, _SLOT_BYTES)
    ]
    possible = [n for n, chance in enumerate(chances) if chance]
    lowest = first.lowest + second.lowest + possible[0]
    return Distribution(lowest, chances[possible[0] : possible[-1] + 1])


def _packed(chances: Sequence[int]) -> int:
    slots = (chance.to_bytes(_SLOT_BYTES, "little") for chance in chances)
    return int.from_bytes(b"".join(slots), "little")
