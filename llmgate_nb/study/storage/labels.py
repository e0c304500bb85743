"""A study's labels: an append-only JSON Lines file that git merges by union."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from ...cases.case import Case, RowNumber
from ...cases.variants import recorded_id
from ...common.errors import LlmgateError, count
from ...common.json_lines import JsonLines, append_to_union
from ...common.jsontext import fingerprint
from ...migrations.pandas_text import as_pandas_text

FORMAT = 1


class Label(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One line. It holds a pass or fail for `content`, a corrected `expected` for `input`, or both."""

    format: int
    id: str
    recorded_id: str | None = None  # If `id` starts with the case's variant.
    content: str
    label: Literal["pass", "fail"] | None = None
    score: Annotated[float, Meta(ge=-1e308, le=1e308)] | None = None
    choice: str | None = None
    note: str = ""
    input: str | None = None
    expected: Any = None
    source: Literal["person", "model", "import"]
    drawn: Literal["random", "informative", "chosen"]
    time: Annotated[datetime, Meta(tz=True)]
    # The time of the line that this one undoes.
    withdraws: Annotated[datetime, Meta(tz=True)] | None = None


def content_hash(case: Case) -> str:
    """What a label is an opinion on. A new latency or a corrected `expected` does not outdate it."""
    return fingerprint([case.input, case.output, case.contexts, case.tools])


def earlier_hash(case: Case) -> str | None:
    """Its `content_hash` from when messages that pandas saved were read as text."""
    if not any(isinstance(cell, list | dict) for cell in (case.input, case.output)):
        return None
    texts = {"input": as_pandas_text(case.input), "output": as_pandas_text(case.output)}
    return content_hash(replace(case, **texts))


def new_label(case: Case, **fields: Any) -> Label:
    if fields["expected"] is not None:
        if case.input is None:
            raise LlmgateError(
                f"case {case.id} has no `input` to keep a corrected `expected` under"
            )
        fields["input"] = fingerprint(case.input)
    elif fields["label"] is None:
        raise LlmgateError('give the label "pass" or "fail", or a corrected `expected`')
    line = {
        "format": FORMAT,
        "id": str(case.id),
        "content": content_hash(case),
        "time": datetime.now(UTC),
    }
    if recorded_id(case) != case.id:
        line["recorded_id"] = recorded_id(case)
    try:
        return msgspec.convert(line | fields, Label)
    except msgspec.ValidationError as error:
        raise LlmgateError(f"not a valid label: {error}") from None


def withdrawal(label: Label) -> Label:
    return replace(
        label,
        label=None,
        input=None,
        expected=None,
        note="",
        time=datetime.now(UTC),
        withdraws=label.time,
    )


def append(path: Path, label: Label) -> None:
    append_to_union(path, [label])


def _read(path: Path) -> list[Label]:
    """Oldest first, by each label's time: a merge leaves the lines in any order."""
    file = JsonLines(path, "a label", FORMAT)
    labels = [file.read(line, Label) for line in file.lines(both_sides=True)]
    undone = {(label.id, label.withdraws) for label in labels if label.withdraws}
    kept = (x for x in labels if not x.withdraws and (x.id, x.time) not in undone)
    return sorted(kept, key=lambda label: label.time)


class CaseLabels:
    """The labels in a file, matched to some cases."""

    def __init__(self, path: Path, cases: Sequence[Case]) -> None:
        self._cases, self._history = cases, _read(path)
        latest: dict[tuple[str | None, str], Label] = {}
        among_variants: dict[tuple[str | None, str], Label] = {}
        for label in self._history:
            if label.label:
                latest[label.id, label.content] = latest[None, label.content] = label
                if label.recorded_id:
                    among_variants[label.recorded_id, label.content] = label
        # By case id: the latest label on its present content. Cases without ids go by content alone.
        self.current: dict[str, Label] = {}
        for case in cases if latest else ():
            name = None if isinstance(case.id, RowNumber) else case.id
            content = content_hash(case)
            if (None, content) not in latest:
                content = earlier_hash(case) or content
            # A label holds whether its recording is loaded alone or with other variants.
            if recorded_id(case) == case.id:
                elsewhere = among_variants.get((name, content))
            else:
                elsewhere = latest.get((recorded_id(case), content))
            if found := [label for label in (latest.get((name, content)), elsewhere) if label]:
                self.current[case.id] = max(found, key=lambda label: label.time)

    def applied(self) -> list[Case]:
        """The cases with their labels and corrected answers in place of their own columns."""
        corrected = {label.input: label.expected for label in self._history if label.input}
        cases = []
        for case in self._cases:
            if case.id in self.current:
                case = replace(case, label=self.current[case.id].label)
            for spelling in (as_pandas_text(case.input), case.input) if corrected else ():
                if (question := fingerprint(spelling)) in corrected:
                    case = replace(case, expected=corrected[question])
            cases.append(case)
        return cases

    def stale(self) -> dict[str, Label]:
        """The last label of each case that has changed since. A row's number moves, and takes no label along."""
        last = {label.id: label for label in self._history if label.label}
        held = {label.content for label in self.current.values()}
        return {
            case.id: label
            for case in self._cases
            if case.id not in self.current and (label := last.get(case.id))
            if not (isinstance(case.id, RowNumber) and label.content in held)
        }

    def rows(self) -> list[dict[str, Any]]:
        labels = self.stale() | self.current
        shown = ("label", "score", "choice", "note", "source", "drawn", "time")
        return [
            {"id": case.id}
            | {key: getattr(labels[case.id], key) for key in shown}
            | {"stale": case.id not in self.current}
            for case in self._cases
            if case.id in labels
        ]

    def draws(self) -> dict[str, str]:
        """By case id: "random", "picked", or "stale" for a random draw that has lost its label.

        A case that was drawn at random stays so when it is labelled again. Cases that bring a label of
        their own are left out, since nothing says how they were drawn.
        """
        random = {label.id for label in self._history if label.label and label.drawn == "random"}
        found = dict.fromkeys(random, "stale")
        for name, label in self.current.items():
            # A draw from one recording is no draw from several variants, nor the other way round.
            is_own = label.id == name or isinstance(name, RowNumber)
            is_random = name in random or (label.drawn == "random" and is_own)
            found[name] = "random" if is_random else "picked"
        return {
            case.id: found[case.id]
            for case in self._cases
            if case.id in found and (found[case.id] == "random" or not case.label)
        }

    def remarks(self) -> list[str]:
        by_model = sum(label.source == "model" for label in self.current.values())
        return [f"Made by a model, not a person: {count(by_model, 'label')}."] if by_model else []
