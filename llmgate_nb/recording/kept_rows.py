"""For `record --missing`: the rows of the present recording that still stand."""

from typing import NamedTuple

from ..cases.case import ROLES, Case, to_row
from ..common.errors import LlmgateError
from ..common.json_lines import JsonLines
from ..common.jsontext import Row, as_text, fingerprint, parse
from .recipe import Recipe
from .rows import seen_by_app
from .stamp import record_command, stamp_of_this_app

_HIDDEN = [name for name, role in ROLES.items() if role.hidden_from_app]


class KeptRows(NamedTuple):
    lines: dict[str, str]  # By the case's id.
    used: dict[str, str]  # The hashes of the files that the app read to make them.
    reason: str  # Why they were stamped by hand.


NO_ROWS = KeptRows({}, {}, "")


def question_hash(case: Case) -> str:
    """A row cannot show what the app was asked, since the app may add or replace columns."""
    return fingerprint(to_row(seen_by_app(case)))


def kept_rows(recipe: Recipe, cases: list[Case]) -> KeptRows:
    if not recipe.cases.exists():
        return NO_ROWS
    try:
        stamp = stamp_of_this_app(recipe)
    except LlmgateError as error:
        raise LlmgateError(
            f"--missing cannot keep the old outputs: {error}. Run: {record_command(recipe)}"
        ) from None
    unedited = {case.id: case for case in cases if stamp.asked.get(case.id) == question_hash(case)}
    file, lines = JsonLines(recipe.cases, "a row of a recording", 1, recipe.keys.cases), {}
    for line in file.lines(both_sides=False):
        row = file.read(line, Row)
        if row["id"] in unedited and row["output"] is not None:
            lines[row["id"]] = _brought_up_to_date(line.text, unedited[row["id"]])
    if not lines:
        return NO_ROWS
    return KeptRows(lines, {name: stamp.sources[name] for name in stamp.used}, stamp.reason)


def can_keep_rows(recipe: Recipe) -> bool:
    try:
        stamp_of_this_app(recipe)
    except LlmgateError:
        return False
    return True


def _brought_up_to_date(line: str, case: Case) -> str:
    """With today's cells in the columns that the app never sees."""
    old, given = parse(line), to_row(case)
    new = {name: cell for name, cell in old.items() if name not in _HIDDEN}
    new |= {name: given[name] for name in _HIDDEN if name in given}
    if fingerprint(new) == fingerprint(old):
        return line
    return as_text({name: new[name] for name in given if name in new} | new)
