"""What each version of the judge says of labelled cases: from the study, or else asked for."""

from collections.abc import Sequence
from typing import NamedTuple

from ...common import progress
from ...common.errors import LlmgateError
from ...judges.base import (
    Judgement,
    NamedJudge,
    content_key,
    judge_key,
    server_of,
    serves_as_example,
)
from ...statistics.scores import JudgementKey
from ...statistics.target import Marked
from ..judging.calls import Budget
from ..judging.run import try_judge
from ..storage.judgements import JudgementStore


class Answer(NamedTuple):
    marked: Marked
    right: bool  # A reply with no verdict is not.
    reason: str
    has_verdict: bool = True


class Answers:
    def __init__(self, store: JudgementStore, budget: Budget, concurrency: int | None) -> None:
        self._store, self._budget, self._concurrency = store, budget, concurrency
        # Stored answers count too, so that a rerun stops where the first run did.
        self.questions: set[tuple[str, str]] = set()

    def of(self, judge: NamedJudge, marked: Sequence[Marked]) -> list[Answer]:
        """The judge's own examples count as right, and cost no call."""
        progress.report()
        asked = [m for m in marked if not serves_as_example(judge, m.case)]
        self.questions |= {(judge_key(judge), content_key(judge, m.case)) for m in asked}
        found = self._stored(judge, asked)
        if missing := [m.case for m in asked if not _is_reply(found[m.case.id])]:
            try_judge(self._store, judge, missing, self._concurrency, self._budget)
            found = self._stored(judge, asked)
        return [
            self._answer(judge, m, found[m.case.id]) if m.case.id in found else Answer(m, True, "")
            for m in marked
        ]

    def _stored(self, judge: NamedJudge, marked: Sequence[Marked]) -> dict[str, Judgement | None]:
        stored = self._store.read(judge, server_of(judge)).current
        return {m.case.id: stored.get(JudgementKey(content_key(judge, m.case), 0)) for m in marked}

    def _answer(self, judge: NamedJudge, marked: Marked, found: Judgement | None) -> Answer:
        # A failed call says nothing of the judge. Counted as wrong, it could pass for a gain.
        if found is None or not _is_reply(found):
            cause = "retries used up max_calls"
            if found is not None and not self._budget.spent:
                cause = f"a call failed for case {marked.case.id}: {found.reason}"
            raise LlmgateError(f"{cause}. Every answer so far is stored; run it again to go on")
        right = found.score is not None and (found.score < judge.threshold) == marked.bad
        return Answer(marked, right, found.reason, found.score is not None)


def _is_reply(found: Judgement | None) -> bool:
    """An unreadable reply is not asked for again, or a rerun would need a key and take another path."""
    return found is not None and found.status != "error"
