import numpy as np
import pytest
from scipy.stats import binom

from llmgate_nb.statistics import floors


@pytest.mark.parametrize("size", [30, 200])
def test_a_floor_trips_on_an_unchanged_app_at_most_once_in_100(size):
    counts = np.arange(size + 1)
    lowest = np.array([floors.floor(floors.Sample(seen / size, size), 0.01) for seen in counts])
    trips = (size - counts)[None, :] / size < lowest[:, None]
    for rate in (0.005, 0.02, 0.1, 0.3, 0.6):
        chance = binom.pmf(counts, size, rate)
        assert chance @ trips @ chance <= 0.01
    chance = binom.pmf(counts, size, 0.3)
    assert chance @ trips @ chance > 0.003


def test_the_regression_that_export_names_is_caught_4_times_in_5():
    assert binom.sf(18, 200, floors.caught_from(floors.Sample(0.02, 200), 0.91)) == pytest.approx(
        0.8
    )


def test_a_group_counts_as_one_cluster():
    assert floors.sample([True, False, False, False], "aabb") == (0.25, 2)
