"""Which kinds of damage a set of checks would let through."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from ..cases.case import Case
from ..checks.base import Check
from ..common.errors import LlmgateError, count, some
from ..common.jsontext import fingerprint
from ..common.table import Row
from ..gate.engine import Engine
from ..statistics.intervals import Rate, share
from ..statistics.result import EstimateTable
from .damage import Damage

MOST_TRIED = 200


class Strength(EstimateTable):
    """A row for each kind of damage that applies to these outputs.

    `caught` gives each kind's rate, and `let_through` names those caught less than half the time.
    """

    def __init__(self, checks: Sequence[Check], cases: Sequence[Case]) -> None:
        if not checks:
            raise LlmgateError("there are no checks whose strength could be tried")
        engine = Engine(checks)
        ordered = sorted(cases, key=lambda case: fingerprint([case.input, case.output]))
        sound = (case for case in ordered if case.label != "fail" and not engine.results(case)[1])
        good = [case for case, _ in zip(sound, range(MOST_TRIED), strict=False)]
        damage = Damage(good)
        self._tried = len(good)
        self._floors = [check.id for check in checks if check.min_pass_rate < 1]
        self._by: dict[str, Counter[str]] = {}
        self._passed: dict[str, list[Case]] = {}
        self.caught: dict[str, Rate] = {}
        for kind in damage.kinds():
            outputs = ((case, damage.done(kind, case)) for case in good)
            damaged = [
                replace(case, output=new) for case, new in outputs if new not in (None, case.output)
            ]
            if failed := [[e.check.id for e in engine.results(case)[1]] for case in damaged]:
                self.caught[kind] = share([bool(ids) for ids in failed])
                self._by[kind] = Counter(name for ids in failed for name in ids)
                self._passed[kind] = [
                    case for case, ids in zip(damaged, failed, strict=True) if not ids
                ]
        self.let_through = [
            kind for kind, rate in self.caught.items() if 2 * rate.count < rate.total
        ]

    def _ruling(self, kind: str) -> str:
        rate = self.caught[kind]
        return (
            "let through"
            if kind in self.let_through
            else "caught"
            if rate.count == rate.total
            else "mostly caught"
        )

    def _entries(self) -> list[Row]:
        return [
            {
                "damage": kind,
                "ruling": self._ruling(kind),
                "caught": rate,
                "by": some((name for name, _ in self._by[kind].most_common()), 3),
            }
            for kind, rate in self.caught.items()
        ]

    def _notes(self) -> list[str]:
        if not self._tried:
            return ["No good output passes these checks, so there is none to damage."]
        notes = [
            f"Each kind of damage was done to {count(self._tried, 'good output')}, where it applies."
        ]
        if self._floors:
            notes.append(
                f"Under a floor, damage turns the gate red only once it is common: {some(self._floors)}."
            )
        return notes
