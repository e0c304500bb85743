"""The threshold at which a judge agrees best with the labels."""

from itertools import compress, pairwise

import numpy as np

from ..common.errors import LlmgateError
from ..judges.base import Judge, edited, gives_verdicts
from .scores import Mask, ScoreTable, flattered
from .target import Target, as_seen_by
from .tuning import Tuning, left_out, shuffled_clusters, weights

FOLDS = 5
_MOST_THRESHOLDS = 200
# Stricter than usual: the folds learn from each other's cases, so chance gains go together.
_CHANCE = 0.005


def calibrate(scores: ScoreTable, labelled: Target, seed: int) -> Tuning:
    judge = scores.judge
    if not labelled.marked:
        raise LlmgateError(
            "no case has a label; add a `label` column, or call study.label(id, 'pass')"
        )
    row_of = {case.id: row for row, case in enumerate(scores.cases)}
    rows = np.array([row_of[m.case.id] for m in labelled.marked])
    scored, examples = scores.counts[rows] > 0, scores.examples[rows]
    if not scored.any():
        raise LlmgateError(f"{judge.id} has scored no labelled case; call study.judge(…) first")
    usable = scored & ~examples
    marked, rows = as_seen_by(judge, list(compress(labelled.marked, usable))), rows[usable]
    order = [cluster for kind in shuffled_clusters(marked, seed) for cluster in kind]
    fold_of = {cluster: number % FOLDS for number, cluster in enumerate(order)}
    folds = np.array([fold_of[m.cluster] for m in marked])
    good = np.array([not m.bad for m in marked])

    def right_at(threshold: float) -> Mask:
        right: Mask = scores.at(threshold).passes[rows] == good
        return right

    # These come from the scores alone, so they hold nothing of a fold's labels.
    thresholds = [scores.threshold, *_between(scores.scores[rows])]
    right = np.array([right_at(threshold) for threshold in thresholds])

    def best(train: Mask) -> int:
        """The present threshold if none beats it, and otherwise the middle one of the best."""
        accuracy = right[:, train] @ weights(list(compress(marked, train)))
        ties = np.flatnonzero(accuracy >= accuracy.max() - 1e-12)
        return 0 if ties[0] == 0 else int(ties[len(ties) // 2])

    held_out = np.zeros_like(good)
    for fold in range(FOLDS):
        held_out[folds == fold] = right[best(folds != fold), folds == fold]
    threshold = thresholds[best(np.ones_like(good))]
    tuned = edited(judge, threshold=threshold) if threshold != scores.threshold else judge
    remarks = [
        f"The best threshold on all the labels is {_said(tuned)}; the judge had {_said(judge)}.",
        f"Held-out: each case was put to a threshold that was chosen without it, in {FOLDS} folds.",
        *left_out(int((~scored & ~examples).sum()), "with no score"),
        *left_out(int(examples.sum()), "as the judge's examples"),
        *flattered(scores, rows),
        *labelled.remarks,
    ]
    return Tuning((judge, tuned), marked, (right[0], held_out), remarks, _CHANCE)


def _said(judge: Judge) -> str:
    return f"{judge.threshold:g}" if gives_verdicts(judge) else "none"


def _between(scores: np.ndarray) -> list[float]:
    """A threshold between each two neighbouring scores, so that each passes some and fails some."""
    seen = scores[~np.isnan(scores)]
    steps = np.unique(seen)
    if len(steps) > _MOST_THRESHOLDS:
        steps = np.unique(np.quantile(seen, np.linspace(0, 1, _MOST_THRESHOLDS), method="lower"))
    return [_short_number(low, high) for low, high in pairwise(steps.tolist())]


def _short_number(low: float, high: float) -> float:
    """Near the middle, and with few digits, since people read it in a file."""
    middle, room = low / 2 + high / 2, high / 4 - low / 4
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
    return next((x for x in rounded if low < x <= high and abs(x - middle) <= room), high)
