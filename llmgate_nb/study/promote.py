"""Add cases of a study to a recipe's inputs."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from ..cases.case import QUESTION_ROLES, SAMPLE_OF, Case, sample_of, to_row, with_ids
from ..cases.columns import Columns, fold
from ..cases.read import to_cases
from ..cases.rows import json_lines
from ..common.errors import LlmgateError
from ..common.files import naming, write_atomically
from ..common.jsontext import encode, fingerprint
from ..recording.rows import MEASURED


def promote(cases: Sequence[Case], path: Path) -> list[str]:
    """The ids under which they were added."""
    if path.suffix != ".jsonl":
        raise LlmgateError(
            f"{path}: cases are added to a .jsonl file; a recipe's `inputs` can list one beside yours"
        )
    if lacking := [case.id for case in cases if case.input is None]:
        raise LlmgateError(f"case {lacking[0]} has no `input` to ask the app")
    columns = Columns({}, labels=False, outputs=False)
    with naming(path):
        old = path.read_bytes() if path.exists() else b""
        present = (
            with_ids(to_cases(json_lines(path, columns), columns, str(path), seen=set()))
            if old.strip()
            else []
        )
    # The file's own names: a new `input` column would hide its `question`.
    names = columns.names()
    if present and "input" not in names:
        raise LlmgateError(
            f"{path} has no `input` column; name a new file, and list it in the recipe's `inputs`"
        )
    # Where no input has passages, the app finds its own.
    passages = not present or "contexts" in names
    roles = [role for role in ("id", *QUESTION_ROLES) if role != "contexts" or passages]
    extras = {fold(name) for case in present for name in case.extra}
    asked, ids = {fingerprint([c.input, c.contexts]) for c in present}, {c.id for c in present}
    added, lines = [], []
    for case in with_ids(cases):
        if (key := fingerprint([case.input, case.contexts if passages else []])) in asked:
            continue
        stem = sample_of(case) or case.id
        names_left = (stem + (f"-{n}" if n > 1 else "") for n in count(1))
        added.append(name := next(name for name in names_left if name not in ids))
        asked.add(key)
        ids.add(name)
        row = {
            names.get(column, column): cell
            for column, cell in (to_row(case) | {"id": name}).items()
            if column in roles
            or (
                column in case.extra
                and column != SAMPLE_OF
                and (fold(column) in extras if present else fold(column) not in MEASURED)
            )
        }
        lines.append(encode(row) + b"\n")
    if lines:
        if old and not old.endswith(b"\n"):
            old += b"\n"
        write_atomically(path, old + b"".join(lines))
    return added
