"""A judge's stored judgements, laid out case by case."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import asdict

from ..cases.case import Case
from ..common.table import Row
from ..judges.base import Judgement, NamedJudge
from .judging import content_key
from .store import Key, Store


class Judged(NamedTuple):
    case: Case
    judgements: dict[Key, Judgement]  # Failed ones too, in order of repeat.

    @property
    def answers(self) -> list[Judgement]:
        return [judgement for judgement in self.judgements.values() if judgement.status == "ok"]

    @property
    def scores(self) -> list[float]:
        return [answer.score for answer in self.answers if answer.score is not None]


class Scores(NamedTuple):
    judge: NamedJudge
    cases: list[Judged]

    @property
    def failed(self) -> int:
        """How many judgements failed."""
        return sum(len(judged.judgements) - len(judged.answers) for judged in self.cases)

    def rows(self) -> list[Row]:
        return [
            {"id": case.id, "judge": self.judge.id, "repeat": key.repeat, "variant": key.variant}
            | asdict(judgement)
            for case, judgements in self.cases
            for key, judgement in judgements.items()
        ]


def read_scores(
    store: Store, judge: NamedJudge, cases: Sequence[Case], *, whole: bool = False
) -> Scores:
    by_content: dict[str, dict[Key, Judgement]] = defaultdict(dict)
    for key, judgement in sorted(store.read(judge._key(), whole=whole).items()):
        if not key.run:
            by_content[key.content][key] = judgement
    return Scores(judge, [Judged(case, by_content[content_key(judge, case)]) for case in cases])
