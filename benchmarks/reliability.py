"""Does `study.reliability()` give tau-bench's published pass^k, and do its intervals hold?

python benchmarks/reliability.py DATA_FOLDER
"""

import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import llmgate_nb as lg
from llmgate_nb.statistics.intervals import bounded_mean
from llmgate_nb.statistics.reliability import all_pass

PUBLISHED = {1: 0.420, 2: 0.273, 3: 0.220, 4: 0.200}  # For gpt-4o on the airline tasks.
TRIALS = 2000
SAMPLES = 4
LEAST = 0.93


def published(data: Path) -> bool:
    with TemporaryDirectory() as scratch:
        result = lg.Study(scratch, data / "tau_airline.jsonl").reliability()
    print(f"tau-bench, by its rewards\n{result}")
    measured = {k: round(result.pass_all(k).value, 3) for k in PUBLISHED}
    print(f"  pass^k: {measured}\n  published: {PUBLISHED}")
    return measured == PUBLISHED


def coverage() -> bool:
    """Each input's chance of passing is drawn from a beta distribution, whose moments are the truth.

    pass@k is 1 minus the pass^k of the failures, so mirrored distributions test it too.
    """
    rng = np.random.default_rng(1)
    shapes = ((0.3, 0.3), (5, 5), (9.8, 0.2), (0.2, 9.8))
    covered = []
    for inputs, (a, b), k in product((10, 50, 200), shapes, (1, 2, 4)):
        truth = np.prod([(a + n) / (a + b + n) for n in range(k)])
        by_passes = np.array([all_pass(passes, SAMPLES, k) for passes in range(SAMPLES + 1)])
        trials = by_passes[rng.binomial(SAMPLES, rng.beta(a, b, (TRIALS, inputs)))]
        estimates = (bounded_mean(chances, 0, 1) for chances in trials)
        covered.append(np.mean([e.low <= truth <= e.high for e in estimates]))
    print(
        f"Coverage in {len(covered)} cells: median {np.median(covered):.1%}, lowest {min(covered):.1%}"
    )
    return min(covered) >= LEAST


if __name__ == "__main__":
    sys.exit(not all([published(Path(sys.argv[1])), coverage()]))
