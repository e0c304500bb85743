"""Vouch for a recording that `record` did not make from these sources."""

from collections import defaultdict
from collections.abc import Iterator

from ..cases.case import Case, RowNumber, with_ids
from ..cases.columns import fold
from ..cases.read import read_cases
from ..common.errors import LlmgateError, count, some
from ..common.jsontext import as_text, fingerprint, same
from ..gate.recipe import Recipe
from ..gate.stamp import origins, write_stamp
from .record import MEASURED


def stamp(recipe: Recipe, reason: str) -> None:
    if not reason.strip():
        raise LlmgateError("give a --reason; the reviewer reads it")
    absent = []
    for given, cases in _answers(recipe):
        absent += [given.id] * (not cases)
        if column := next((name for case in cases for name in _edited(given, case)), None):
            raise LlmgateError(
                f"`{column}` of input {given.id} is not what {recipe.keys.cases} holds; record again"
            )
    if absent:
        raise LlmgateError(
            f"{recipe.keys.cases} has no output for {count(len(absent), 'input')}: {some(absent)}"
        )
    write_stamp(recipe, origins(recipe), reason.strip())


def _answers(recipe: Recipe) -> Iterator[tuple[Case, list[Case]]]:
    """Each input with its cases: by id, and by the question only where one side has no id."""
    named, grouped, asked = defaultdict(list), defaultdict(list), defaultdict(list)
    for case in read_cases({recipe.keys.cases: recipe.cases}, {}):
        if not isinstance(case.id, RowNumber):
            named[case.id].append(case)
        grouped[case.id.rpartition("#")[0] or case.group].append(case)
        if case.input is not None:
            asked[fingerprint(case.input)].append(case)
    inputs = list(read_cases(recipe.input_files(), recipe.keys.columns, outputs=False))
    for row, given in zip(inputs, with_ids(inputs), strict=True):
        alike = [
            case
            for case in asked[fingerprint(given.input)]
            if isinstance(row.id, RowNumber) or isinstance(case.id, RowNumber)
        ]
        exact = [case for case in alike if not any(_edited(given, case))]
        yield given, named[given.id] or grouped[given.id] or exact or alike


def _edited(given: Case, case: Case) -> Iterator[str]:
    """A team's own tool may leave a column out, and a table holds only text."""
    for column in ("input", "expected", "tools", *given.extra):
        was, now = case.get(column), given.get(column)
        if None in (was, now) or fold(column) in MEASURED:
            continue
        if not same(was, now) and as_text(was) != as_text(now):
            yield column
