"""A judge's stored judgements, laid out case by case."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import asdict

from ..cases.case import Case
from ..common.table import Row
from ..judges.base import Judgement, NamedJudge, content_key, judge_key
from ..study.storage.judgements import Key, Store


class Judged(NamedTuple):
    case: Case
    judgements: dict[Key, Judgement]  # Failed ones too, in order of repeat.
    threshold: float

    @property
    def scores(self) -> list[float]:
        return [j.score for j in self.judgements.values() if j.score is not None]

    @property
    def passes(self) -> list[bool]:
        return [score >= self.threshold for score in self.scores]

    @property
    def verdict(self) -> bool | None:
        """What most judgements say; the mean score breaks a tie. None if there is no answer."""
        passes = self.passes
        if 2 * sum(passes) != len(passes):
            return 2 * sum(passes) > len(passes)
        return fmean(self.scores) >= self.threshold if passes else None

    def reason(self, passing: bool | None) -> str | None:
        """A reason that the judge gave for one side."""
        sides = (
            j
            for j in self.judgements.values()
            if j.score is not None and (j.score >= self.threshold) == passing
        )
        return next((judgement.reason for judgement in sides), None)

    def variant(self, name: str) -> "Judged":
        return self._replace(
            judgements={key: j for key, j in self.judgements.items() if key.variant == name}
        )

    def usual_answer(self) -> Judgement | None:
        """The commonest choice. A reply with no verdict is one too; a call with no reply is not."""
        replies = [j for j in self.judgements.values() if j.status != "error"]
        counts = Counter(map(choice_of, replies))
        return max(replies, key=lambda j: (counts[choice_of(j)], str(choice_of(j))), default=None)


def choice_of(judgement: Judgement) -> str | float | None:
    return judgement.score if judgement.choice is None else judgement.choice


class Scores(NamedTuple):
    judge: NamedJudge
    cases: list[Judged]

    @property
    def failed(self) -> int:
        """How many judgements failed."""
        return sum(j.status != "ok" for judged in self.cases for j in judged.judgements.values())

    @property
    def distinct(self) -> list[tuple[Judged, int]]:
        """One of each set of cases that look alike to the judge, and so share judgements, with their number."""
        alike = defaultdict(list)
        for judged in self.cases:
            if judged.judgements:
                alike[next(iter(judged.judgements)).content].append(judged)
        return [(twins[0], len(twins)) for twins in alike.values()]

    @property
    def variants(self) -> list[str]:
        return sorted({key.variant for judged in self.cases for key in judged.judgements})

    def rows(self) -> list[Row]:
        return [
            {"id": case.id, "judge": self.judge.id, "repeat": key.repeat, "variant": key.variant}
            | asdict(judgement)
            for case, judgements, _ in self.cases
            for key, judgement in judgements.items()
        ]


def read_scores(
    store: Store, judge: NamedJudge, cases: Sequence[Case], *, whole: bool = False
) -> Scores:
    by_content: dict[str, dict[Key, Judgement]] = defaultdict(dict)
    for key, judgement in sorted(store.read(judge_key(judge), whole=whole).items()):
        if not key.run:
            by_content[key.content][key] = judgement
    return Scores(
        judge,
        [Judged(case, by_content[content_key(judge, case)], judge.threshold) for case in cases],
    )
