"""What a baseline can detect, and whether the inputs are stable enough for it to be the best choice."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.stats import betabinom

from ..common.errors import count
from ..gate.baseline.exact import CERTAIN, Passes, Totals, scale_for, sum_by_chance
from .floors import POWER

_STABLE = 0.3  # From this correlation on, an input's past says much about its next sample.
_NEARLY = 1e-6  # Keeps the beta distribution's shapes above zero and finite.


class Detection(NamedTuple):
    """To break, an input that always passes must start to fail always."""

    inputs: int
    reliable: int  # Those that always pass today.
    samples: int  # Of the typical input.
    # Between two samples of one input. With one sample of each it cannot be measured.
    correlation: float | None
    # The fewest broken inputs that are caught 4 times in 5; None if all reliable ones are too few.
    catches: int | None
    with_more: tuple[int, int] | None  # A number of samples that would help, and `catches` then.

    @property
    def is_stable(self) -> bool:
        """Whether the samples show that it is mostly the same inputs that fail."""
        return self.correlation is not None and self.correlation >= _STABLE

    def __str__(self) -> str:
        inputs = count(self.inputs, "input")
        if self.catches is None:
            words = f"catches only a broad drop, as just {self.reliable:,} of {inputs} always pass."
        elif self.correlation is None:
            words = (
                f"at best catches {self.catches:,} of {inputs} breaking, if no other output varies."
            )
        else:
            words = f"catches {self.catches:,} of {inputs} breaking, 4 times in 5."
        if self.with_more:
            samples, catches = self.with_more
            words += f" With {samples} samples of each input instead of {self.samples}, "
            words += f"it would catch {catches:,} breaking."
        return words


def detection(inputs: Sequence[Passes], risk: float) -> Detection:
    """`risk` is the check's part of the gate's false alarms."""
    return _detection(tuple(sorted(inputs)), risk)


@lru_cache(maxsize=64)
def _detection(inputs: tuple[Passes, ...], risk: float) -> Detection:
    mean, correlation = _mean(inputs), _correlation(inputs)
    reliable = [samples for passed, samples in inputs if passed == samples]
    sizes = Counter(samples for _, samples in inputs)
    usual = sizes.most_common(1)[0][0]

    def catches(times: int) -> int | None:
        noise = _expected_totals(sizes, times, mean, 1 if correlation is None else correlation)
        return _fewest_caught(noise, usual * times, len(reliable), risk)

    today, with_more = catches(1), None
    # Beyond a few dozen samples an input, more inputs are the better buy.
    for times in (times for times in (2, 4) if usual * times <= 32):
        if (fewer := catches(times)) and (today is None or fewer < today):
            with_more = usual * times, fewer
            break
    return Detection(len(inputs), len(reliable), usual, correlation, today, with_more)


def _mean(inputs: Sequence[Passes]) -> float:
    return fmean(passed / samples for passed, samples in inputs)


def _correlation(inputs: Sequence[Passes]) -> float | None:
    """1 if each input always does the same, and 0 if failures fall on any input alike."""
    repeated = [(passed, n) for passed, n in inputs if n > 1]
    if 2 * len(repeated) < len(inputs):
        return None
    if (mean := _mean(inputs)) in (0, 1):
        return 1.0
    within = fmean(passed * (n - passed) / (n * (n - 1)) for passed, n in repeated)
    return max(0.0, 1 - within / (mean * (1 - mean)))


def _expected_totals(
    sizes: Counter[int], times: int, mean: float, correlation: float
) -> Counter[Totals]:
    """Two typical recordings of an unchanged app, with the inputs' pass rates drawn from a beta."""
    spread = 1 / np.clip(correlation, _NEARLY, 1 - _NEARLY) - 1
    share = np.clip(mean, _NEARLY, 1 - _NEARLY)
    totals: Counter[Totals] = Counter()
    for size, inputs in sizes.items():
        samples = size * times
        at_most = betabinom.pmf(
            np.arange(2 * samples + 1), 2 * samples, share * spread, (1 - share) * spread
        ).cumsum()
        numbers = np.diff(np.rint(inputs * at_most), prepend=0).astype(int).tolist()
        totals.update(
            {Totals(samples, samples, passed): n for passed, n in enumerate(numbers) if n}
        )
    return totals


def _fewest_caught(noise: Counter[Totals], samples: int, most: int, risk: float) -> int | None:
    scale = scale_for([samples, *(totals.new_samples for totals in noise)], noise.total())
    _, others = _chances(noise, scale)

    def is_caught(broken: int) -> bool:
        lowest, own = _chances({Totals(samples, samples, samples): broken}, scale)
        p_values = 1 - np.convolve(others, own).cumsum()  # Of a score one above each place.
        red_from = lowest + int(np.count_nonzero(p_values > risk)) + 1
        # The broken inputs score their highest, and the others as chance has it.
        return bool(others[max(0, red_from - broken * scale) :].sum() >= POWER)

    enough = 1
    while enough < most and not is_caught(enough):
        enough *= 2
    candidates = range(1, min(enough, most) + 1)
    place = bisect_left(candidates, True, key=is_caught)
    return candidates[place] if place < len(candidates) else None


def _chances(totals: Mapping[Totals, int], scale: int) -> tuple[int, np.ndarray]:
    lowest, chances = sum_by_chance(totals, scale)
    return lowest, np.array(chances) / CERTAIN
