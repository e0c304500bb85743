"""The Label tab: one case at a time, by keyboard, with the judges' opinions held back until after."""

from functools import cached_property
from typing import Any

from ..common.jsontext import as_text
from ..common.table import Rows
from ..study.storage import labels
from ..workbench_state import labelling
from .tab import Event, Tab


class LabelTab(Tab):
    name = "label"

    def __post_init__(self) -> None:
        self.order = "random"
        self.steps: list[tuple[int, labels.Label | None]] = []  # None for a skip.
        self._current: int | None = None
        self._drafts: dict[int, dict[str, str]] = {}
        self._showing: int | None = None

    @cached_property
    def _shuffled(self) -> list[int]:
        return labelling.shuffled(self.state)

    def context(self) -> dict[str, Any]:
        state = self.state
        skipped = {index for index, label in self.steps if not label}
        waiting = labelling.waiting(state, self._shuffled, informative=self.order == "informative")
        if self._current not in waiting:
            self._current = next((n for n in waiting if n not in skipped), None)
        index = self._showing = self._current
        case = None if index is None else state.cases[index]
        last = self.steps[-1][0] if self.steps else None
        return {
            "index": index,
            "done": state.labelled_by("person"),
            "waiting": state.mask(state.cases[n].id for n in waiting),
            "answers": labelling.answers(state),
            "expected": "" if not case or case.expected is None else as_text(case.expected),
            "draft": {} if index is None else self._drafts.get(index, {}),
            "twins": state.mask(c.id for c in state.cases if case and c.input == case.input),
            "opinions": {}
            if last is None
            else {j: state.tables[j].row(last) for j in state.tables},
        }

    def static(self) -> tuple[Rows, str]:
        state = self.state
        counts = {
            "pass": state.labelled("pass"),
            "fail": state.labelled("fail"),
            "no label": ~(state.labelled("pass") | state.labelled("fail")),
            "labelled here by a person": state.labelled_by("person"),
            "stale": state.stale,
        }
        return Rows([{name: int(cases.sum()) for name, cases in counts.items()}]), ""

    def keep(self, fields: dict[str, str]) -> None:
        if self._showing is not None and fields.get("case") == str(self._showing):
            self._drafts[self._showing] = fields

    def on_label(self, event: Event) -> None:
        label, index = event.arg.split()
        # A second key, pressed before the next case showed, is not about that case.
        if int(index) == self._current:
            typed = {key: event.fields.get(key, "") for key in ("note", "answer")}
            stored = (
                None
                if label == "skip"
                else labelling.record(self.state, int(index), label, drawn=self.order, **typed)
            )
            self.steps.append((int(index), stored))
            self._drafts[int(index)], self._current = typed, None

    def on_undo(self, event: Event) -> None:
        if self.steps:
            if label := self.steps[-1][1]:
                labelling.undo(self.state, label)
            self._current, _ = self.steps.pop()

    def on_order(self, event: Event) -> None:
        self.order, self._current = event.arg, None

    def on_unskip(self, event: Event) -> None:
        self.steps = [step for step in self.steps if step[1]]
