"""What stored advice says of each case, or why it says nothing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from ...cases.case import Case
from ...common.model_settings import may_share
from ...judges.base import NamedJudge, content_key, lacks_columns, variants_of
from .file import StoredScore

Gap = Literal["missing", "other outputs", "other judge", "no score"]


class Opinion(NamedTuple):
    passes: float  # The share of the judge's answers that pass.
    score: float | None  # Their mean. A crashed app has none.
    reason: str
    answers: int = 1


class Opinions(NamedTuple):
    """By case id. A case that lacks a column which the judge needs is in neither."""

    current: dict[str, Opinion]
    gaps: dict[str, Gap]


class ScoreIndex:
    """One judge's stored answers. Of two answers to one question the first counts."""

    def __init__(
        self,
        judge: NamedJudge,
        hashes: Sequence[str],
        scores: Sequence[StoredScore],
        server: str | None = None,
    ) -> None:
        """Only one server's answers count: by default, those of the first that is named."""
        self._judge = judge
        named = (score.server for score in scores if score.by in hashes and score.server)
        self.server = server or next(named, None)
        self._answers: defaultdict[str, dict[tuple[int, str], StoredScore]] = defaultdict(dict)
        self._outdated: dict[str, Gap] = {}
        for score in scores:
            if is_own := score.by in hashes and may_share(score.server, self.server):
                answers, question = self._answers[score.of], (score.repeat, score.variant)
                if question not in answers or answers[question].score is None:
                    answers[question] = score
            if score.judge == judge.id:
                gap: Gap = "other outputs" if is_own else "other judge"
                self._outdated.setdefault(score.case, gap)

    def answers(self, case: Case) -> list[StoredScore]:
        return list(self._answers.get(content_key(self._judge, case), {}).values())

    def opinions(self, cases: Iterable[Case]) -> Opinions:
        found = Opinions({}, {})
        for case in cases:
            if case.output is None:
                found.current[case.id] = Opinion(0, None, "The app crashed.")
            elif not lacks_columns(self._judge, case):
                answers = self.answers(case)
                if gap := self._gap(case, answers):
                    found.gaps[case.id] = gap
                else:
                    found.current[case.id] = _opinion(answers, self._judge.threshold)
        return found

    def _gap(self, case: Case, answers: Sequence[StoredScore]) -> Gap | None:
        # A pairwise judge favours one place, so one order alone is no opinion.
        wanted = set(variants_of(self._judge))
        if wanted <= {answer.variant for answer in answers if answer.score is not None}:
            return None
        if wanted <= {answer.variant for answer in answers}:
            return "no score"
        return "missing" if answers else self._outdated.get(case.id, "missing")


def _opinion(answers: Sequence[StoredScore], threshold: float) -> Opinion:
    scored = [(answer.score, answer.reason) for answer in answers if answer.score is not None]
    mean = fmean(score for score, _ in scored)
    _, typical_reason = min(scored, key=lambda pair: abs(pair[0] - mean))
    return Opinion(
        fmean(score >= threshold for score, _ in scored), mean, typical_reason, len(scored)
    )
