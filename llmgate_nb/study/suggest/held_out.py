"""Put each case to checks that were chosen without it."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ...common import progress
from ...common.jsontext import fingerprint
from ...statistics.evidence import Trial, trials
from ...statistics.scores import Mask
from ...statistics.split import Split
from ...statistics.target import Marked
from .measurements import Candidate, among, results_of

FOLDS = 5
_VARIANT_FOLDS = 3  # Each one multiplies the work.
Fit = Callable[[Mask], list[Candidate]]


def by_input(fit: Fit, marked: Sequence[Marked], seed: int) -> list[Trial]:
    folds = _input_folds(marked, seed)
    # The first fold takes the measurements, which the others share.
    return _trials(fit, marked, [(folds != fold, folds == fold) for fold in range(FOLDS)], 0.8)


def by_input_and_variant(
    fit: Fit, marked: Sequence[Marked], split: Split, seed: int
) -> list[Trial]:
    """The checks have seen neither the case's input nor its variant. Empty if only one is marked."""
    variant_of = {case.id: name for name in split.cases for case in split.all_of(name)}
    marked_variants = [variant_of.get(m.case.id, "") for m in marked]
    order = sorted(set(marked_variants), key=lambda name: fingerprint([str(seed), name]))
    if len(order) < 2:
        return []
    parts = np.array([order.index(name) % _VARIANT_FOLDS for name in marked_variants])
    folds = _input_folds(marked, seed)
    splits = [
        ((folds != fold) & (parts != part), (folds == fold) & (parts == part))
        for part in range(_VARIANT_FOLDS)
        for fold in range(FOLDS)
    ]
    return _trials(fit, marked, splits, 1 / len(splits))


def _input_folds(marked: Sequence[Marked], seed: int) -> NDArray[np.intp]:
    with_bad = {m.cluster for m in marked if m.bad}
    order = sorted(
        {m.cluster for m in marked}, key=lambda c: (c in with_bad, fingerprint([str(seed), c]))
    )
    fold_of = {cluster: number % FOLDS for number, cluster in enumerate(order)}
    return np.array([fold_of[m.cluster] for m in marked])


def _trials(
    fit: Fit, marked: Sequence[Marked], splits: Sequence[tuple[Mask, Mask]], first_share: float
) -> list[Trial]:
    """Each split has the cases to learn from, and those to test. `first_share` is of the time."""
    made: dict[str, Trial] = {}
    ends = np.linspace(first_share, 1, len(splits)).tolist()
    for (train, test), start, end in zip(splits, [0, *ends], ends, strict=False):
        if tested := among(marked, test):
            with progress.part(start, end):
                picks = [pick._replace(fails=pick.fails[test]) for pick in fit(train)]
            results = results_of(picks, [m.case for m in tested])
            made |= {trial.marked.case.id: trial for trial in trials(results, tested)}
    return [made[m.case.id] for m in marked]
