"""How variants do by one measure: the labels, a judge or checks.

An output that nobody measured, and an input that a variant lacks, could be good or bad. So each
score has two bounds, and a conclusion must hold at the bound that favours it least.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ..cases.case import Case
from .compare import pass_shares
from .estimate import TAIL, Estimate, bounded_mean
from .outcomes import Outcome, refuse_errors
from .scores import ScoreTable
from .variants import Variants

LABELS = "labels"
CHECKS = "checks"


class Measure(NamedTuple):
    name: str
    kind: Literal["labels", "judge", "check"]
    scores: Mapping[str, float]  # From 0 to 1, by case id. A crash needs none: it scores 0.
    exempt: Collection[str] = ()  # The cases that a check does not apply to.

    @property
    def title(self) -> str:
        """As in "worse by the labels"."""
        titles = {"labels": "the labels", "judge": f"the judge {self.name}", "check": "the checks"}
        return titles[self.kind]


class InputScore(NamedTuple):
    """One variant's outputs for one input."""

    passed: float
    outputs: int
    unmeasured: int

    @property
    def least(self) -> float:
        return self.passed / self.outputs

    @property
    def most(self) -> float:
        return (self.passed + self.unmeasured) / self.outputs


Scores = Mapping[str, InputScore]  # By input.
_ABSENT = InputScore(0, 1, 1)


def of_labels(cases: Iterable[Case]) -> Measure:
    scores = {case.id: float(case.label == "pass") for case in cases if case.label}
    return Measure(LABELS, "labels", scores)


def of_judge(table: ScoreTable) -> Measure:
    return Measure(table.judge.id, "judge", pass_shares(table))


def of_checks(name: str, results: Mapping[str, list[Outcome]], cases: Iterable[Case]) -> Measure:
    """An output passes if it passes every one of these checks that applies to it."""
    scores: dict[str, float] = {}
    for check, applied in results.items():
        refuse_errors(check, applied)
        for case, miss in applied:
            scores[case.id] = 0 if miss else scores.get(case.id, 1)
    return Measure(name, "check", scores, {case.id for case in cases if case.id not in scores})


def best_covered(opinions: Sequence[Measure], cases: Sequence[Case]) -> Measure | None:
    """The one that has measured the most outputs. The first wins a tie."""
    answered = {case.id for case in cases if case.output is not None}
    useful = [measure for measure in opinions if answered & measure.scores.keys()]
    return max(useful, key=lambda measure: len(answered & measure.scores.keys()), default=None)


def input_score(cases: Sequence[Case], measure: Measure) -> InputScore:
    counted = [case for case in cases if case.output is None or case.id not in measure.exempt]
    scores = [0 if case.output is None else measure.scores.get(case.id) for case in counted]
    if not scores:
        return _ABSENT
    return InputScore(sum(filter(None, scores)), len(scores), scores.count(None))


def scores_by_variant(
    variants: Variants, measure: Measure, inputs: Iterable[str]
) -> dict[str, Scores]:
    """All on the same inputs. One that was measured for no variant says nothing, and is left out."""

    def was_measured(name: str) -> bool:
        cases = [case for outputs in variants.cases.values() for case in outputs.get(name, ())]
        answered = [case for case in cases if case.output is not None]
        return not answered or any(case.id in measure.scores for case in answered)

    measured = list(filter(was_measured, inputs))
    return {
        variant: {name: input_score(outputs.get(name, ()), measure) for name in measured}
        for variant, outputs in variants.cases.items()
    }


def pass_rate(scores: Scores) -> Estimate:
    """The mean over the inputs. What was not measured has not passed."""
    return bounded_mean([score.least for score in scores.values()], 0, 1)


def difference(scores: Scores, other: Scores, tail: float = TAIL) -> Estimate:
    """The first pass rate less the other, input by input. The interval holds whatever is unmeasured."""
    pairs = [(scores[name], other[name]) for name in scores]
    seen = bounded_mean([first.least - second.least for first, second in pairs], -1, 1, tail)
    if not any(first.unmeasured or second.unmeasured for first, second in pairs):
        return seen
    lowest = bounded_mean([first.least - second.most for first, second in pairs], -1, 1, tail)
    highest = bounded_mean([first.most - second.least for first, second in pairs], -1, 1, tail)
    return replace(seen, low=lowest.low, high=highest.high)
