"""All that a reviewer is told of a change to one gate. The terminal, Markdown and the page show this."""

import shlex
from pathlib import Path
from typing import NamedTuple

from ..common.errors import LlmgateError, count
from ..common.files import relative
from ..common.report import Grid, Note, Tone
from ..gate.report import SHOWN_CHECKS
from .advice.compare import Advice, JudgeAdvice, compare_advice
from .advice.opinions import Opinion
from .gate_answer import GateAnswer, gate_answer
from .gate_changes import gate_changes
from .output_changes import OutputChanges, OutputPair, output_changes
from .strictness import Change
from .usage import UsageChange, usage_change
from .version import Version

_TONES: dict[str, Tone] = {
    "pass": "good",
    "fail": "bad",
    "error": "bad",
    "better": "good",
    "worse": "unsure",  # A judge advises, so it never looks like a red gate.
    "no difference beyond noise": "neutral",
    "no current advice": "unsure",
}


class Move(NamedTuple):
    """What a judge said of a case before and after, fit to be shown."""

    pair: OutputPair
    before: Opinion
    after: Opinion

    @property
    def size(self) -> tuple[float, float]:
        """Negative for a case that got worse."""
        scores = self.before.score, self.after.score
        change = 0 if scores[0] is None or scores[1] is None else scores[1] - scores[0]
        return self.after.passes - self.before.passes, change

    def scores(self) -> str:
        was, now = (
            "no output" if side.score is None else f"{side.score:.3g}"
            for side in (self.before, self.after)
        )
        return f"{was}, now {now}"


class Review(NamedTuple):
    gate: str
    changes: list[Change]
    answer: GateAnswer | None = None  # Of the new version.
    outputs: OutputChanges | None = None
    advice: Advice = Advice([], {}, [])
    usage: UsageChange = UsageChange([], [])

    @property
    def weaker(self) -> bool:
        return any(change.weaker for change in self.changes)

    def ruling(self) -> str:
        if self.weaker:
            return "weaker, or not shown to be as strict"
        return "as strict or stricter" if self.changes else "the gate is unchanged"

    def findings(self) -> list[Note]:
        """The whole review in a few lines: the verdict, the gate's own changes, and each judge."""
        found = [Note(self.answer.words, _TONES[self.answer.status])] if self.answer else []
        if self.weaker:
            found.append(Note("The gate is weaker, or not shown to be as strict.", "unsure"))
        is_current = not self.answer or self.answer.is_recorded
        for advice in self.advice.judges:
            words = f"Judge {advice.judge}: {advice.ruling}"
            if advice.figures and not is_current:
                found.append(Note(f"{words}, on a recording that may be out of date.", "unsure"))
            else:
                found.append(Note(f"{words}.", _TONES[advice.ruling]))
        return found

    def tone(self) -> Tone:
        tones = {finding.tone for finding in self.findings()}
        if "bad" in tones:
            return "bad"
        return "unsure" if "unsure" in tones else "good"

    def notes(self) -> list[str]:
        notes = [f"Judge {a.judge}: {note}" for a in self.advice.judges for note in a.notes]
        if self.outputs and self.answer and not self.answer.is_recorded:
            notes.insert(0, "All figures describe the recording, which may not be today's code")
        return [*notes, *self.advice.notes, *self.usage.notes]

    def tables(self) -> list[Grid]:
        rates = sorted(self.outputs.rates, key=lambda r: r[1] == r[2]) if self.outputs else []
        passed = ("passed before", "passed after")
        tables = (
            Grid(("check", *passed), rates[:SHOWN_CHECKS]),
            Grid(("judge", *passed, "change (95% interval)", "on"), self._judge_rows()),
            Grid(("usage", "before", "after", "change"), self.usage.rows),
        )
        return [table for table in tables if table.rows]

    def _judge_rows(self) -> list[tuple[str, ...]]:
        rows: list[tuple[str, ...]] = []
        for judge, _, figures, *_ in self.advice.judges:
            if figures:
                before, after, change = figures
                inputs = count(change.total, "input")
                rows.append((judge, f"{before:.1%}", f"{after:.1%}", str(change), inputs))
        return rows

    def moves(self, advice: JudgeAdvice) -> list[Move]:
        """The cases whose score changed, from the one that fell most to the one that rose most."""
        moves = []
        for pair in self.outputs.pairs if self.outputs else ():
            if not pair.old:
                continue
            before = advice.before.current.get(pair.old.case.id)
            after = advice.after.current.get(pair.new.case.id)
            if before and after and (before.passes, before.score) != (after.passes, after.score):
                before = before._replace(reason=pair.old.quoting(before.reason))
                after = after._replace(reason=pair.new.quoting(after.reason))
                moves.append(Move(pair, before, after))
        return sorted(moves, key=lambda move: move.size)


def review(
    name: str,
    old: Path | None,
    new: Path | None,
    *,
    same_gate: bool = False,
    job: str | None = None,
) -> Review:
    """A gate that is not there is None. `job` is the CI job in which the new one may have run already."""
    if new is None:
        return Review(name, [Change(True, "The gate is removed")])
    if old is None:
        return Review(name, [Change(False, "The gate is new")], gate_answer(new, job))
    try:
        before = Version(old)
    except LlmgateError as error:
        raise LlmgateError(f"the old version of {name}: {error}") from None
    after = Version(new)
    changes = gate_changes(before, after, same_gate=same_gate)
    answer = gate_answer(new, job) if after.cases else None
    if not (before.cases and after.cases):
        return Review(name, changes, answer)
    advice = compare_advice(before, after, f"llmgate-nb advise {shlex.quote(relative(new))}")
    usage = usage_change(before, after, advice.prices)
    return Review(name, changes, answer, output_changes(before, after), advice, usage)
