"""Which kinds of damage a set of checks would let through."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from ..cases.case import Case
from ..cases.inputs import inputs_by_id
from ..checks.base import Check
from ..common.errors import LlmgateError, count, some
from ..common.jsontext import Row, fingerprint
from ..gate.results import Engine
from ..statistics.intervals import Rate, clustered
from ..statistics.result import EstimateTable
from .damage import Damage

MOST_TRIED = 200


class DamageResult(NamedTuple):
    kind: str
    caught: Rate
    caught_by: Counter[str]  # By check id.
    passed: list[str]  # The ids of the cases that still pass.

    @property
    def let_through(self) -> bool:
        return 2 * self.caught.count < self.caught.total

    @property
    def ruling(self) -> str:
        if self.let_through:
            return "let through"
        return "mostly caught" if self.passed else "caught"


class DamageTrial(NamedTuple):
    results: list[DamageResult]  # For each kind of damage that applies to these outputs.
    outputs: int  # How many good outputs were damaged.
    tolerant: list[str]  # The checks with a floor or a baseline.


def try_damage(checks: Sequence[Check], cases: Sequence[Case]) -> DamageTrial:
    if not checks:
        raise LlmgateError("there are no checks whose strength could be tried")
    engine = Engine(checks)
    ordered = sorted(cases, key=lambda case: fingerprint([case.input, case.output]))
    unlabelled = (case for case in ordered if case.label != "fail")
    good = list(
        islice((c for part in engine.stream(unlabelled) for c in part.passing()), MOST_TRIED)
    )
    damage, inputs, results = Damage(good), inputs_by_id(cases), []
    for kind in damage.kinds():
        damaged = [
            replace(case, output=output)
            for case in good
            if (output := damage.done(kind, case)) not in (None, case.output)
        ]
        misses = engine.run(damaged).by_case()
        failed = {case.id: list(misses[n]) for n, case in enumerate(damaged)}
        if failed:
            caught = clustered([bool(ids) for ids in failed.values()], [inputs[n] for n in failed])
            caught_by = Counter(name for ids in failed.values() for name in ids)
            passed = [name for name, ids in failed.items() if not ids]
            results.append(DamageResult(kind, caught, caught_by, passed))
    tolerant = [check.id for check in checks if check.min_pass_rate < 1 or check.baseline]
    return DamageTrial(results, len(good), tolerant)


class Strength(EstimateTable):
    """A row for each kind of damage that applies to these outputs.

    `caught` gives each kind's rate, and `let_through` names those caught less than half the time.
    """

    def __init__(self, trial: DamageTrial) -> None:
        self._trial = trial
        self.caught = {result.kind: result.caught for result in trial.results}
        self.let_through = [result.kind for result in trial.results if result.let_through]

    def _entries(self) -> list[Row]:
        return [
            {
                "damage": result.kind,
                "ruling": result.ruling,
                "caught": result.caught,
                "by": some((name for name, _ in result.caught_by.most_common()), 3),
            }
            for result in self._trial.results
        ]

    def _notes(self) -> list[str]:
        _, outputs, tolerant = self._trial
        if not outputs:
            return ["No good output passes these checks, so there is none to damage."]
        notes = [
            f"Each kind of damage was done to {count(outputs, 'good output')}, where it applies."
        ]
        if tolerant:
            notes.append(
                f"Under a floor or a baseline, damage turns the gate red only once it is common: {some(tolerant)}."
            )
        return notes
