"""Each judge's stored advice on two versions of a recording, paired input by input."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from ...cases.case import Case
from ...common.errors import LlmgateError, count
from ...common.jsontext import fingerprint
from ...gate.baseline.counts import input_name
from ...judges.base import NamedJudge, needed_columns
from ...judges.python import External
from ...statistics.estimate import FEW_UNMEASURED, Estimate, bounded_mean
from ...statistics.prices import Price, given_price
from ...study.advisory import advisory_beside
from ..version import Version
from .file import StoredAdvice, judge_hash, read_advice
from .opinions import Gap, Opinions, ScoreIndex

Ruling = Literal["better", "worse", "no difference beyond noise", "no current advice"]
_GAP_WORDS: dict[Gap, str] = {
    "missing": "is missing",
    "other outputs": "was given for other outputs",
    "other judge": "was given by another version of the judge",
    "no score": "has no score, as the judge failed",
}


class Figures(NamedTuple):
    """Each input counts once, however many samples it has."""

    before: float  # The share that passes.
    after: float
    difference: Estimate  # Its `total` is the number of inputs.


class JudgeAdvice(NamedTuple):
    judge: str
    ruling: Ruling
    figures: Figures | None
    notes: list[str]
    # Empty unless there is a ruling, so that no part of outdated advice is shown.
    before: Opinions = Opinions({}, {})
    after: Opinions = Opinions({}, {})


class Advice(NamedTuple):
    judges: list[JudgeAdvice]
    prices: dict[str, Price]  # One table for both sides, so that only the change shows.
    notes: list[str]


def compare_advice(old: Version, new: Version, command: str) -> Advice:
    """`command` is the one that asks for advice. Advice that cannot be read only gets a note."""
    try:
        advisory, stored = advisory_beside(new.path), read_advice(new.path)
    except LlmgateError as error:
        return Advice([], {}, [f"No advice can be shown: {error}"])
    notes = []
    try:
        earlier, old_advisory = read_advice(old.path), advisory_beside(old.path)
    except LlmgateError as error:
        earlier, old_advisory = StoredAdvice([], {}), None
        notes.append(f"The old version's advice cannot be read: {error}")
    judges = advisory.judges if advisory else []
    kept = {judge.id for judge in judges}
    old_judges = old_advisory.judges if old_advisory else []
    notes += (f"Judge {judge.id} is removed" for judge in old_judges if judge.id not in kept)
    advice = []
    for judge in judges:
        if isinstance(judge, External):
            notes.append(f"Judge {judge.id} is external, so it cannot give advice")
            continue
        own_hash = judge_hash(judge, new.path.parent)
        index = ScoreIndex(judge, own_hash, [*stored.scores, *earlier.scores])
        advice.append(_judge_advice(judge, index, old, new, command))
    given = advisory.header.given_prices() if advisory else {}
    listed = earlier.prices | stored.prices
    prices = {model: price for model, price in listed.items() if not given_price(model, given)}
    return Advice(advice, prices | given, notes)


def _judge_advice(
    judge: NamedJudge, index: ScoreIndex, old: Version, new: Version, command: str
) -> JudgeAdvice:
    questions = _shared_questions(old, new)
    before = index.opinions(case for cases, _ in questions for case in cases)
    after = index.opinions(case for _, cases in questions for case in cases)
    notes = [*_gap_notes(after, "new"), *_gap_notes(before, "old")]
    if notes:
        flag = " --base BASE_BRANCH" if before.gaps else ""
        notes.append(f"Run: {command}{flag}")
    if not (_is_complete(before) and _is_complete(after)):
        return JudgeAdvice(judge.id, "no current advice", None, notes)
    if not (figures := _figures(questions, before, after)):
        needed = " and ".join(f"`{column}`" for column in needed_columns(judge))
        why = f"No input is on both sides with {needed}, so there is nothing to compare"
        return JudgeAdvice(judge.id, "no current advice", None, [why])
    compared = sum(case.id in after.current for _, cases in questions for case in cases)
    if others := len(new.cases) - compared - len(after.gaps):
        notes.append(
            f"Left out: {count(others, 'output')} whose input is new or edited, "
            "or that the judge lacks a column for"
        )
    return JudgeAdvice(judge.id, _ruling(figures.difference), figures, notes, before, after)


Question = tuple[list[Case], list[Case]]  # Its old cases, and its new ones.


def _shared_questions(old: Version, new: Version) -> list[Question]:
    sides: defaultdict[tuple[str, str], Question] = defaultdict(lambda: ([], []))
    for side, version in enumerate((old, new)):
        for case in version.cases.values():
            sides[input_name(case), fingerprint([case.input, case.expected])][side].append(case)
    return [question for question in sides.values() if all(question)]


def _figures(questions: Sequence[Question], before: Opinions, after: Opinions) -> Figures | None:
    inputs = defaultdict(list)
    for old, new in questions:
        was = [before.current[case.id].passes for case in old if case.id in before.current]
        now = [after.current[case.id].passes for case in new if case.id in after.current]
        if was and now:
            inputs[input_name(new[0])].append((fmean(was), fmean(now)))
    if not inputs:
        return None
    old_shares = [fmean(was for was, _ in pairs) for pairs in inputs.values()]
    new_shares = [fmean(now for _, now in pairs) for pairs in inputs.values()]
    changes = [now - was for was, now in zip(old_shares, new_shares, strict=True)]
    return Figures(fmean(old_shares), fmean(new_shares), bounded_mean(changes, -1, 1))


def _is_complete(opinions: Opinions) -> bool:
    """A judge may refuse a few outputs for good. More than a few could hide a change."""
    gaps = opinions.gaps.values()
    is_few = len(gaps) <= FEW_UNMEASURED * (len(gaps) + len(opinions.current))
    return is_few and all(gap == "no score" for gap in gaps)


def _gap_notes(opinions: Opinions, side: str) -> Iterator[str]:
    total = count(len(opinions.gaps) + len(opinions.current), f"{side} output")
    for gap, number in sorted(Counter(opinions.gaps.values()).items()):
        yield f"For {number:,} of {total}, the advice {_GAP_WORDS[gap]}"


def _ruling(difference: Estimate) -> Ruling:
    if difference.low > 0:
        return "better"
    return "worse" if difference.high < 0 else "no difference beyond noise"
