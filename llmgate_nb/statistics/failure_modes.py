"""The kinds of failure, the commonest first, and what catches each."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ..cases.case import Case
from ..common.errors import LlmgateError, count, nearest, some
from ..common.jsontext import Row
from ..common.table import Table
from ..gate.results import Outcome
from ..judges.base import Judge
from ..judges.draft import draft_judge
from ..judges.rubric import Rubric
from .scores import ScoreTable

# Whatever fails every output would otherwise catch every kind.
_LEAST_RATIO = 2


class Detector(NamedTuple):
    """A check or a judge, and by case id whether it fails each case that it has seen."""

    kind: Literal["check", "judge"]
    id: str
    fails: Mapping[str, bool]


def of_check(name: str, results: Sequence[Outcome]) -> Detector:
    return Detector("check", name, {case.id: miss is not None for case, miss in results})


def of_judge(scores: ScoreTable) -> Detector:
    """Its own examples are left out, since it was told their verdicts."""
    seen = (scores.counts > 0) & ~scores.examples
    rows = zip(scores.cases, scores.opinions.fails.tolist(), seen, strict=True)
    return Detector("judge", scores.judge.id, {c.id: fails for c, fails, saw in rows if saw})


class Catch(NamedTuple):
    """What one check or judge fails of one kind, and of the good cases."""

    kind: Literal["check", "judge"]
    id: str
    caught: list[str]
    seen: int
    falsely_failed: list[str]
    good: int

    @property
    def tells_apart(self) -> bool:
        """Whether it fails this kind at least twice as readily as good cases, of which it saw some."""
        if not self.good:
            return False
        return len(self.caught) * self.good >= _LEAST_RATIO * len(self.falsely_failed) * self.seen

    def __str__(self) -> str:
        return (
            f"{self.kind} {self.id}: {len(self.caught):,} of {self.seen:,}, "
            f"and {len(self.falsely_failed):,} of {self.good:,} good"
        )


class FailureMode(NamedTuple):
    """One kind of failure: its `tag`, the ids of its `cases`, and what catches them."""

    tag: str
    cases: list[str]
    tagged_by_model: list[str]
    catches: list[Catch]  # Each check and judge that fails any of the cases, the best first.

    @property
    def missed(self) -> list[str]:
        """The cases that no check and no judge catches."""
        caught = self._caught("check") | self._caught("judge")
        return [name for name in self.cases if name not in caught]

    @property
    def caught_by(self) -> Literal["a check", "a judge", "nothing"]:
        """What catches more than half of the cases. A check comes first, as only a check gates."""
        if 2 * len(self._caught("check")) > len(self.cases):
            return "a check"
        if 2 * len(self._caught("judge")) > len(self.cases):
            return "a judge"
        return "nothing"

    def draft_judge(self, *, model: Judge | str, **settings: Any) -> Rubric:
        """A first pass-or-fail judge for this kind, to edit or to give to `study.improve`.

        Args:
            model: A model's name, or a chat judge whose model and settings to use.
            settings: As for a chat judge, such as `base_url`, `max_tokens` or `structured`.

        >>> study = lg.Study("study", [{"id": "t-1", "output": "Go away."}])
        >>> study.label("t-1", "fail", tags=["rude"])
        >>> study.failure_modes()["rude"].draft_judge(model="gpt-4.1-mini").criteria
        'The output fails if it has this fault: "rude". Otherwise it passes.'
        """
        return draft_judge(self.tag, model, **settings)

    def _caught(self, kind: str) -> set[str]:
        useful = (c for c in self.catches if c.kind == kind and c.tells_apart)
        return {name for catch in useful for name in catch.caught}


class FailureModes(Table):
    """A row for each kind of failure. `modes[TAG]` is one kind; `untagged` lists the other bad cases."""

    _most_shown = 100

    def __init__(
        self,
        cases: Sequence[Case],
        tags: Mapping[str, Mapping[str, str]],
        detectors: Sequence[Detector],
        remarks: Sequence[str] = (),
    ) -> None:
        """`tags` has, by case id, who gave each of its tags."""
        members: dict[str, list[str]] = defaultdict(list)
        for name, given in tags.items():
            for tag in given:
                members[tag].append(name)
        good = [case.id for case in cases if case.label == "pass"]
        self._modes = {
            tag: FailureMode(
                tag,
                members[tag],
                [name for name in members[tag] if tags[name][tag] == "model"],
                _catches(detectors, members[tag], good),
            )
            for tag in sorted(members, key=lambda tag: (-len(members[tag]), tag))
        }
        self.untagged = [case.id for case in cases if case.label == "fail" and case.id not in tags]
        self._remarks, self._has_good = remarks, bool(good)

    def __getitem__(self, tag: str) -> FailureMode:
        if tag not in self:
            raise LlmgateError(f"no case has the tag `{tag}`; {nearest(str(tag), self._modes)}")
        return self._modes[tag.lower()]

    def __contains__(self, tag: object) -> bool:
        return isinstance(tag, str) and tag.lower() in self._modes

    def __iter__(self) -> Iterator[FailureMode]:
        return iter(self._modes.values())

    def __len__(self) -> int:
        return len(self._modes)

    def _rows(self) -> list[Row]:
        return [
            {
                "tag": mode.tag,
                "count": len(mode.cases),
                "tagged_by_model": len(mode.tagged_by_model),
                "caught_by": mode.caught_by,
                "missed": len(mode.missed),
                "best": str(mode.catches[0]) if mode.catches else None,
                "cases": mode.cases,
            }
            for mode in self
        ]

    def _shown(self) -> list[Row]:
        return [
            {name.replace("_", " "): cell for name, cell in row.items()}
            | {"cases": some(row["cases"], 3)}
            for row in self._rows()
        ]

    def _notes(self) -> list[str]:
        if not self._modes:
            return ["No bad case has a tag. Use study.label(…, tags=[…]) or study.propose_tags(…)."]
        notes = [
            "Caught means that most of its cases fail, at least twice as readily as good ones. "
            "The counts are not held-out."
        ]
        if not self._has_good:
            notes.append(
                "No case is labelled pass, so nothing counts as caught. Label good cases too."
            )
        if self.untagged:
            notes.append(f"With no tag: {count(len(self.untagged), 'bad case')}. See `.untagged`.")
        return [*notes, *self._remarks]


def _catches(detectors: Sequence[Detector], cases: list[str], good: list[str]) -> list[Catch]:
    found = [
        Catch(
            kind,
            name,
            caught=[case for case in cases if fails.get(case)],
            seen=sum(case in fails for case in cases),
            falsely_failed=[case for case in good if fails.get(case)],
            good=sum(case in fails for case in good),
        )
        for kind, name, fails in detectors
    ]
    found.sort(key=lambda c: (not c.tells_apart, -len(c.caught), len(c.falsely_failed)))
    return [catch for catch in found if catch.caught]
