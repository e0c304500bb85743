"""A study's labels: an append-only JSON Lines file that git merges by union."""

import os
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from ...cases.case import Case, RowNumber
from ...common.errors import LlmgateError
from ...common.files import naming, read_text, write_atomically
from ...common.jsontext import NotJson, encode, fingerprint, parse

FORMAT = 1


class Label(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One line. It holds a pass or fail for `content`, a corrected `expected` for `input`, or both."""

    format: int
    id: str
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
    withdraws: Annotated[datetime, Meta(tz=True)] | None = (
        None  # The time of a line that this undoes.
    )


def content_hash(case: Case) -> str:
    """What a label is an opinion on. A new latency or a corrected `expected` does not outdate it."""
    return fingerprint([case.input, case.output, case.contexts, case.tools])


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
    """On disk when this returns. One write, so lines of two notebooks never mix."""
    if not (attributes := path.with_name(".gitattributes")).exists():
        write_atomically(attributes, f"{path.name} merge=union\n*.sqlite binary\n")
    line = encode(label) + b"\n"
    with naming(path), path.open("a+b", buffering=0) as file:
        if size := file.seek(0, os.SEEK_END):
            file.seek(size - 1)
            line = line if file.read(1) == b"\n" else b"\n" + line
        if file.write(line) != len(line):
            file.truncate(size)
            raise LlmgateError(f"{path}: the disk is full; the label was not saved")
        os.fsync(file.fileno())


def read(path: Path) -> list[Label]:
    """Oldest first, by each label's time: a merge leaves the lines in any order."""
    labels = []
    for number, line in enumerate(read_text(path, path).split("\n") if path.exists() else (), 1):
        try:
            row = parse(line) if line.strip() else None
            if (
                isinstance(row, dict)
                and isinstance(row.get("format"), int)
                and row["format"] > FORMAT
            ):
                raise LlmgateError(
                    f"{path}:{number}: format {row['format']} is newer than this llmgate-nb reads; upgrade llmgate-nb"
                )
            labels += [] if row is None else [msgspec.convert(row, Label)]
        except (NotJson, msgspec.ValidationError) as error:
            raise LlmgateError(
                f"{path}:{number}: not a label ({error}); mend or remove the line"
            ) from None
    undone = {(label.id, label.withdraws) for label in labels if label.withdraws}
    kept = (x for x in labels if not x.withdraws and (x.id, x.time) not in undone)
    return sorted(kept, key=lambda label: label.time)


def current(cases: Iterable[Case], labels: Sequence[Label]) -> dict[str, Label]:
    """Each case's latest label on its present content. Cases without ids go by content alone."""
    latest: dict[tuple[str | None, str], Label] = {}
    for label in labels:
        if label.label:
            latest[label.id, label.content] = latest[None, label.content] = label
    found = {
        case.id: latest.get(
            (None if isinstance(case.id, RowNumber) else case.id, content_hash(case))
        )
        for case in (cases if latest else ())
    }
    return {name: label for name, label in found.items() if label}


def applied(
    cases: Sequence[Case], labels: Sequence[Label], marks: dict[str, Label] | None = None
) -> list[Case]:
    """The cases with their labels and corrected answers in place of their own columns."""
    marks = current(cases, labels) if marks is None else marks
    corrected = {label.input: label.expected for label in labels if label.input}
    return [
        replace(
            case,
            label=marks[case.id].label if case.id in marks else case.label,
            expected=corrected.get(fingerprint(case.input), case.expected)
            if corrected
            else case.expected,
        )
        for case in cases
    ]


def stale(
    cases: Sequence[Case], labels: Sequence[Label], marks: dict[str, Label]
) -> dict[str, Label]:
    """The last label of each case that has changed since. A row's number moves, and takes no label along."""
    last, held = {x.id: x for x in labels if x.label}, {x.content for x in marks.values()}
    return {
        case.id: label
        for case in cases
        if case.id not in marks and (label := last.get(case.id))
        if not (isinstance(case.id, RowNumber) and label.content in held)
    }


def rows(cases: Sequence[Case], labels: Sequence[Label]) -> list[dict[str, Any]]:
    """A row for each labelled case. A label is stale when the case has changed since."""
    marks = current(cases, labels)
    last = stale(cases, labels, marks)
    shown = ("label", "score", "choice", "note", "source", "drawn", "time")
    return [
        {"id": case.id}
        | {key: getattr(label, key) for key in shown}
        | {"stale": case.id not in marks}
        for case in cases
        if (label := marks.get(case.id) or last.get(case.id))
    ]


def draws(cases: Sequence[Case], labels: Sequence[Label]) -> dict[str, str]:
    """By case id: "random", "picked", or "stale" for a random draw that has lost its label.

    A case that was drawn at random stays so when it is labelled again. Cases that bring a label of
    their own are left out, since nothing says how they were drawn.
    """
    marks = current(cases, labels)
    random = {label.id for label in labels if label.label and label.drawn == "random"}
    found = dict.fromkeys(random, "stale") | {
        name: "random" if mark.drawn == "random" or name in random else "picked"
        for name, mark in marks.items()
    }
    return {
        case.id: found[case.id]
        for case in cases
        if case.id in found and (found[case.id] == "random" or not case.label)
    }
