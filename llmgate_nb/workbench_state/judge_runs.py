"""Asking a judge from the workbench: about a few cases, or about all."""

from collections.abc import Collection, Sequence
from itertools import zip_longest

from ..cases.case import Case
from ..judges.base import NamedJudge, lacks_columns
from ..statistics.scores import JudgedCase
from ..study.judging.run import JudgeRun, judge_cases, try_judge
from ..study.storage.folder import StudyFolder

FEW = 4


def try_on_a_few(
    folder: StudyFolder, judge: NamedJudge, cases: Sequence[Case], preferred: Collection[str] = ()
) -> list[JudgedCase]:
    """The judge does not join the study. Its answers are stored, so a later run has them."""
    usable = [case for case in cases if not lacks_columns(judge, case)]
    usable.sort(key=lambda case: case.id not in preferred)
    few = _of_each_label(usable)[:FEW]
    try_judge(folder.store, judge, few)
    return folder.scores(judge, few).rows


def _of_each_label(cases: Sequence[Case]) -> list[Case]:
    """Good and bad cases by turns, and then those with no label."""
    good, bad, others = ([c for c in cases if c.label == side] for side in ("pass", "fail", None))
    return [case for pair in zip_longest(good, bad) for case in pair if case] + others


def run(folder: StudyFolder, judge: NamedJudge, cases: Sequence[Case], repeats: int) -> JudgeRun:
    return judge_cases(
        folder.store,
        [judge],
        cases,
        repeats=repeats,
        concurrency=None,
        max_calls=None,
        prices={},
        scheduler=None,
    )[judge.id]
