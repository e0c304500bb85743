"""The exact test, against references that share none of its code."""

import random
from fractions import Fraction
from itertools import combinations, product
from math import ceil

import pytest
from scipy.stats import binomtest, fisher_exact

from llmgate_nb.gate.baseline.exact import Passes, can_fail, p_value


def pairs(*rows):
    """Each row is: passed and samples before, passed and samples now, and the number of such inputs."""
    return [(Passes(a, m), Passes(b, n)) for a, m, b, n, inputs in rows for _ in range(inputs)]


def by_every_exchange(inputs, score):
    """The share of all ways to deal each input's samples anew that drop at least as much."""
    deals, seen = [], 0
    for old, new in inputs:
        passed, samples = old.passed + new.passed, old.samples + new.samples
        results = [1] * passed + [0] * (samples - passed)

        def dealt(now, old=old, new=new, passed=passed):
            return score(max(0, Fraction(passed - now, old.samples) - Fraction(now, new.samples)))

        deals.append([dealt(sum(hand)) for hand in combinations(results, new.samples)])
        seen += dealt(new.passed)
    sums = list(map(sum, product(*deals)))
    return sum(total >= seen for total in sums) / len(sums)


def drawn(seed, sizes):
    rng = random.Random(seed)
    counts = [(rng.choice(sizes), rng.choice(sizes)) for _ in range(3)]
    return [(Passes(rng.randint(1, m), m), Passes(rng.randint(0, n - 1), n)) for m, n in counts]


@pytest.mark.parametrize("sizes", [[3], [1, 2, 3], [1, 2, 4]])
@pytest.mark.parametrize("seed", range(3))
def test_it_equals_the_share_of_all_exchanges_of_samples(sizes, seed):
    inputs = drawn(seed, sizes)
    assert p_value(inputs) == pytest.approx(by_every_exchange(inputs, lambda drop: drop**2))


def test_with_sample_counts_that_share_no_small_multiple_the_scores_are_whole_hundredths():
    inputs = pairs((3, 3, 2, 4, 1), (4, 5, 1, 3, 1), (1, 2, 1, 1, 1))
    assert p_value(inputs) == pytest.approx(by_every_exchange(inputs, lambda d: ceil(100 * d**2)))


@pytest.mark.parametrize(("worse", "better"), [(7, 0), (12, 3), (5, 9), (1100, 1000)])
def test_with_one_sample_it_is_mcnemars_test(worse, better):
    inputs = pairs((1, 1, 0, 1, worse), (0, 1, 1, 1, better), (1, 1, 1, 1, 50), (0, 1, 0, 1, 5))
    expected = binomtest(worse, worse + better, alternative="greater").pvalue
    assert expected <= p_value(inputs) * (1 + 1e-12) < expected + 1e-9


def test_with_one_input_it_is_fishers_test():
    expected = fisher_exact([[9, 1], [3, 7]], alternative="greater").pvalue
    assert p_value(pairs((9, 10, 3, 10, 1))) == pytest.approx(expected)


def test_a_group_of_thousands_is_no_trouble():
    assert p_value(pairs((4000, 5000, 3000, 5000, 1))) < 1e-9


def test_inputs_that_get_better_do_not_pay_for_those_that_break():
    assert p_value(pairs((4, 4, 0, 4, 5), (1, 4, 3, 4, 15))) < 0.009


@pytest.mark.parametrize(
    ("samples", "inputs", "expected"), [(1, 6, False), (1, 7, True), (4, 1, False), (4, 2, True)]
)
def test_it_can_fail_only_with_enough_inputs_that_passed(samples, inputs, expected):
    # One such input has the chance 1/2 with one sample, and 1/70 with four.
    both = pairs((samples, samples, samples, samples, inputs), (0, samples, 1, samples, 30))
    assert can_fail(both, 0.009) is expected
