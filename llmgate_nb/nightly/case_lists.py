"""The cases that the page lists: those behind each alert, those not judged, and the worst of the rest."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..cases.case import Case
from ..common.errors import count
from .alerts import Raised, subject_words
from .findings import Fault, Findings, judges_fault
from .report import Details

_MOST = 500  # In one list. failing.jsonl has them all.
_WORST = 8


class Card(NamedTuple):
    case: Case
    faults: Sequence[Fault]
    past: str  # How it did on the nights that the alert was tested against.
    is_hidden: bool


class Section(NamedTuple):
    anchor: str
    title: str
    about: str
    cards: list[Card]
    unlisted: int


def case_sections(details: Details, findings: Findings) -> Iterator[Section]:
    listed: set[str] = set()
    for number, raised in enumerate(details.raised):
        cards = [_card(name, raised, findings) for name in raised.cases[:_MOST]]
        subject = subject_words(raised.kind, raised.alert.subject) if raised.kind else "The app"
        title = f"{subject}: the {count(len(raised.cases), 'case')} behind its alert"
        about = ""
        if raised.earlier:
            nights = count(len(raised.earlier), "night")
            about = f"Left out are those that mostly did the same on the {nights} that it was tested against."
        yield Section(f"alert-{number}", title, about, cards, len(raised.cases[_MOST:]))
        if raised.kind != "frozen":
            listed.update(raised.cases)
    for number, found in enumerate(details.coverage):
        if found.kind == "judge" and found.unanswered:
            names = list(found.unanswered)
            cards = [
                Card(
                    findings.cases[n],
                    [Fault(found.id, found.unanswered[n])],
                    "",
                    n in findings.leaking,
                )
                for n in names[:_MOST]
            ]
            title = f"Judge {found.id}: the {count(len(names), 'case')} that it did not judge"
            yield Section(f"unjudged-{number}", title, "", cards, len(names[_MOST:]))
    if others := [name for name in findings.worst() if name not in listed]:
        cards = [_card(name, None, findings) for name in others[:_WORST]]
        title = "The worst of the rest" if listed else "The worst cases"
        yield Section("worst", title, "", cards, len(others[_WORST:]))


def _card(name: str, raised: Raised | None, findings: Findings) -> Card:
    past = ""
    if raised and raised.earlier:
        passed, judged = raised.past_of(name)
        past = f"passed on {passed} of {count(judged, 'earlier night')}" if judged else "a new case"
    if raised and raised.kind == "frozen":
        scores = next(s for s in findings.judged.frozen if s.judge.id == raised.alert.subject)
        row = next(row for row in scores.rows if row.case.id == name)
        return Card(row.case, [judges_fault(scores, row)], past, False)
    return Card(findings.cases[name], findings.faults[name], past, name in findings.leaking)
