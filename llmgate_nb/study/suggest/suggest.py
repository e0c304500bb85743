"""Cross-validate the whole procedure, mining included, and suggest only what held up."""

from collections.abc import Callable, Sequence
from numbers import Integral

import numpy as np
from msgspec.structs import replace
from scipy.stats import fisher_exact

from ...cases.case import Case
from ...common import progress
from ...common.errors import LlmgateError, count
from ...common.jsontext import fingerprint
from ...statistics.evidence import Trial, rates, require_budget, trials
from ...statistics.intervals import independent
from ...statistics.outcomes import outcomes
from ...statistics.target import Marked, Target
from .candidates import candidates, columns
from .choose import Training, choose
from .classes import with_room_for_floors
from .measurements import Candidate, Mask, Measurements, among
from .report import FOLDS, Suggestions
from .unproven import unproven

CHANCE = 0.001


def suggest(
    cases: Sequence[Case], target: Target, budget: float, most: int, seed: int
) -> Suggestions:
    require_budget(budget)
    if not isinstance(most, Integral) or most < 1:
        raise LlmgateError(f"`max_checks` must be a whole number of 1 or more, not {most!r}")
    answered = [case for case in cases if case.output is not None]
    if not answered:
        raise LlmgateError("no case has an output to learn from")
    have, marked = columns(answered), target.marked
    target = target._replace(remarks=target.remarks + have.remarks)
    bad = np.array([m.bad for m in marked], dtype=bool)
    if not bad.any():
        shared, per_class = unproven(
            Measurements(answered), have, np.ones(len(answered), dtype=bool), marked=False
        )
        return Suggestions(shared, [], target, budget, others=per_class)
    if bad.all():
        why = f"every case is bad by {target.name}, so there are no good ones to tell them from"
        return Suggestions([], [], target, budget, refusal=why)

    measured = Measurements([m.case for m in marked])
    clusters = np.unique([m.cluster for m in marked], return_inverse=True)[1]

    def fit(train: Mask) -> list[Candidate]:
        good = train & ~bad
        if not (good.any() and (train & bad).any()):
            return []
        offered = candidates(measured, have, good, train & bad)
        return choose(offered, Training(good, train & bad, clusters), budget, most)

    made = _held_out(fit, marked, seed)
    chance = _chance(made)
    picks = fit(np.ones_like(bad)) if chance < CHANCE else []
    chosen = [replace(c.check, why=f"{c.says} {_record(made, c.check.id)}") for c in picks]
    chosen = with_room_for_floors(chosen, answered, most)
    taken = {check.id for check in chosen}
    if error := measured.errors.get("tool-call"):
        target.remarks.append(f"`tool-call` was not tried: {error}.")
    others = [
        check
        for kind in unproven(measured, have, ~bad, marked=True)
        for check in kind
        if check.id not in taken
    ]
    refusal = None if chosen else _refusal(made, chance)
    return Suggestions(chosen, made, target, budget, others=others, refusal=refusal, p_value=chance)


def _held_out(
    fit: Callable[[Mask], list[Candidate]], marked: Sequence[Marked], seed: int
) -> list[Trial]:
    """Each case, put by the real engine to the checks that were chosen without its cluster."""
    with_bad = {m.cluster for m in marked if m.bad}
    order = sorted(
        {m.cluster for m in marked}, key=lambda c: (c in with_bad, fingerprint([str(seed), c]))
    )
    fold_of = {cluster: number % FOLDS for number, cluster in enumerate(order)}
    folds = np.array([fold_of[m.cluster] for m in marked])
    made: dict[str, Trial] = {}
    for fold in range(FOLDS):
        progress.report((1 + fold) / (2 + FOLDS))
        tested = among(marked, folds == fold)
        results = outcomes([c.check for c in fit(folds != fold)], [m.case for m in tested])
        made |= {trial.marked.case.id: trial for trial in trials(results, tested)}
    return [made[m.case.id] for m in marked]


def _chance(made: Sequence[Trial]) -> float:
    """Fisher's one-sided p, on as many cases as the clusters are worth."""
    table = []
    for bad in (True, False):
        side = [trial for trial in made if trial.marked.bad == bad]
        size = independent([trial.marked.cluster for trial in side])
        flagged = round(size * sum(trial.flagged for trial in side) / len(side))
        table.append([flagged, size - flagged])
    return float(fisher_exact(np.array(table), alternative="greater").pvalue)


def _record(made: Sequence[Trial], check: str) -> str:
    caught, failed = rates(made, check)
    if not caught.total + failed.total:
        return "It has no held-out figures, as no fold chose it."
    return (
        f"Held out, it caught {caught.count:,} of {count(caught.total, 'bad output')} "
        f"and failed {failed.count:,} of {count(failed.total, 'good one')}."
    )


def _refusal(made: Sequence[Trial], chance: float) -> str:
    caught, failed = rates(made)
    if chance < CHANCE:
        return "on all the cases together, no check keeps within the budget"
    if (groups := len({trial.marked.cluster for trial in made})) < FOLDS:
        return f"the cases fall into {count(groups, 'group')}, too few to hold some out"
    if not any(trial.failed for trial in made):
        return "no check that keeps within the budget tells bad outputs from good ones better than chance"
    return (
        f"on held-out cases the best checks caught {caught.count:,} of {count(caught.total, 'bad output')} and failed "
        f"{failed.count:,} of {count(failed.total, 'good one')}, which does not beat chance "
        f"(p = {chance:.2g}; it takes {CHANCE})"
    )
