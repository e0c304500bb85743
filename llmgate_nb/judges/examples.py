"""A rubric's worked examples: outputs with their right grade, which the model is shown."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..cases.case import Case
from ..cases.conversation import media_in, transcript
from ..common.errors import FieldError, nearest, some
from ..common.jsontext import Row, as_text, show
from .chat import fenced

_ANSWER_KEYS = ("reason", "verdict", "score")


def with_whole_score(example: Row) -> Row:
    """A column of pandas that has a gap holds 3 as 3.0."""
    score = example.get("score")
    if isinstance(score, float) and score.is_integer():
        return example | {"score": int(score)}
    return example


def refuse_bad_examples(
    examples: Sequence[Row], columns: Sequence[str], grade_key: str, grades: Collection[str]
) -> None:
    known = [*columns, "output", "reason", grade_key]
    for number, example in enumerate(examples, 1):
        if unknown := [key for key in example if key not in known]:
            advice = nearest(unknown[0], known)
            raise FieldError("examples", f"has `{unknown[0]}` in example {number}; {advice}")
        if example.get("output") is None:
            raise FieldError("examples", f"has no `output` in example {number}")
        if as_text(example.get(grade_key)) not in grades:
            raise FieldError(
                "examples",
                f"has the `{grade_key}` {show(example.get(grade_key))} in example {number}, "
                f"not one of {some(grades, 11)}",
            )


def examples_text(examples: Sequence[Row], grade_key: str, columns: Sequence[str]) -> str:
    parts = []
    for number, example in enumerate(examples, 1):
        parts.append(f"Worked example {number}.")
        for column in (*columns, "output"):
            if example.get(column) is not None:
                parts.append(
                    fenced(column.capitalize(), _plain(column, media_in(example[column]).cell))
                )
        answer = {key: example[key] for key in ("reason", grade_key) if key in example}
        parts.append(f"Right reply: {as_text(answer)}")
    return "\n".join(parts)


def shown_of(case: Case, columns: Sequence[str]) -> Row:
    """A case as the plain text of an example, which still lacks its grade."""
    cells = {column: case.get(column) for column in columns if case.get(column) not in (None, [])}
    return {column: _plain(column, media_in(cell).cell) for column, cell in cells.items()} | {
        "output": transcript(media_in(case.output).cell)
    }


def is_example(case: Case, examples: Sequence[Mapping[str, Any]]) -> bool:
    """Whether the case has all the texts of some example."""
    return case.output is not None and any(
        all(
            _plain(column, case.get(column)) == _plain(column, cell)
            for column, cell in example.items()
            if column not in _ANSWER_KEYS and cell is not None
        )
        for example in examples
    )


def _plain(column: str, cell: Any) -> str:
    if column.casefold() == "contexts" and isinstance(cell, list | tuple):
        return "\n\n".join(map(transcript, cell))
    return transcript(cell)
