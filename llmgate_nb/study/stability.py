"""Which judges give one case different answers, and on which cases."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from ..common.errors import count
from ..common.table import Row, Rows
from .by_judge import ByJudge
from .rates import Rate, rate
from .scores import Scores


class JudgeStability(Struct, frozen=True, kw_only=True):
    judge: str
    ruling: Literal["flips", "no flip seen", "not tested"]
    flipped: Rate  # Among the cases with at least two answers.
    untested: int  # The other cases.
    repeats: int
    failed: int  # Judgements that failed.
    cases: Rows  # For each tested case: its passes and fails, and a reason for each.

    @property
    def flips(self) -> Rows:
        return Rows(row for row in self.cases if row["passes"] and row["fails"])

    def __str__(self) -> str:
        runs = count(self.repeats, "run")
        if self.ruling == "flips":
            return f"Flipped on {self.flipped.count:,} of {count(self.flipped.total, 'case')} in {runs}."
        if self.ruling == "no flip seen":
            return (
                f"No flip seen in {runs} on {count(self.flipped.total, 'case')}; "
                f"up to {self.flipped.high:.1%} of such cases may still flip."
            )
        return "Not tested: no case has two judgements."


class Stability(ByJudge[JudgeStability]):
    """A row for each judge. `result["helpful"]` is one judge's; `.flips` lists the flipping cases."""

    @property
    def flips(self) -> Rows:
        return Rows(row for result in self for row in result.flips)

    def _rows(self) -> list[Row]:
        return [
            {
                "judge": r.judge,
                "ruling": r.ruling,
                "repeats": r.repeats,
                "cases": r.flipped.total,
                "flipped": r.flipped.count,
            }
            | r.flipped.columns("flip_rate")
            | {"untested": r.untested, "failed_judgements": r.failed}
            for r in self
        ]

    def _shown(self) -> list[Row]:
        return [
            {
                "judge": r.judge,
                "ruling": r.ruling,
                "repeats": r.repeats,
                "cases that flip (95% interval)": r.flipped,
                "untested cases": r.untested,
                "failed judgements": r.failed,
            }
            for r in self
        ]


def stability(judged: Iterable[Scores]) -> Stability:
    return Stability(map(judge_stability, judged))


def judge_stability(scores: Scores) -> JudgeStability:
    judge = scores.judge
    cases = Rows()
    for judged in scores.cases:
        passing = [a for a in judged.answers if a.score is not None and a.score >= judge.threshold]
        failing = [a for a in judged.answers if a.score is not None and a.score < judge.threshold]
        if len(passing) + len(failing) >= 2:
            cases.append(
                {
                    "judge": judge.id,
                    "id": judged.case.id,
                    "passes": len(passing),
                    "fails": len(failing),
                    "input": judged.case.input,
                    "output": judged.case.output,
                    "reason_to_pass": passing[0].reason if passing else None,
                    "reason_to_fail": failing[0].reason if failing else None,
                }
            )
    flipped = rate(sum(bool(row["passes"] and row["fails"]) for row in cases), len(cases))
    return JudgeStability(
        judge=judge.id,
        ruling="flips" if flipped.count else "no flip seen" if cases else "not tested",
        flipped=flipped,
        untested=len(scores.cases) - len(cases),
        repeats=max(len(judged.answers) for judged in scores.cases),
        failed=scores.failed,
        cases=cases,
    )
