"""The committed recording of a recipe with `replay`, and what earlier code made of the same replies."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from ...common.errors import LlmgateError
from ...common.files import read_text
from ...common.formats import merge_conflict
from ...common.jsontext import Row
from ...common.secrets import Secrets
from ..recipe import Recipe
from ..rows import apps_columns
from ..runner import Played, committed_text
from .calls import CaseCalls, EarlierAnswer, has_a_new_reply
from .calls_file import read_calls, write_calls
from .matching import Ignoring
from .results import row_of


def recorded_rows(recipe: Recipe, *, after_merge: bool = False) -> list[Row]:
    """With `after_merge`, it passes over the lines that are no rows."""
    text, rows = read_text(recipe.cases, recipe.cases.name), []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                rows.append(msgspec.json.decode(line, type=Row))
        except (msgspec.DecodeError, RecursionError):
            if not after_merge:
                cause = merge_conflict(text) or "not a row of a recording"
                raise LlmgateError(f"{recipe.cases.name}:{number}: {cause}") from None
    return rows


def earlier_answers(
    played: Played,
    stored: Sequence[CaseCalls],
    rows: Sequence[Row],
    recipe: Recipe,
    secrets: Secrets,
) -> list[EarlierAnswer]:
    """The other answers that the app has given to this case, since a model last had a say in it.

    `stored` and `rows` are what is committed of the case. A merge conflict may have two of each.
    """
    today = row_of(played, recipe)
    in_outputs = Ignoring(recipe.replay.ignore_in_outputs)
    answer = in_outputs.masked(played.attempt.answer or {})
    rows = [row for row in rows if row != today and row.get("output") is not None]
    if not (rows or any(each.earlier for each in stored)):
        return []
    same = [each for each in stored if not has_a_new_reply(each.calls, played.traffic.calls)]
    found = [earlier for each in same for earlier in each.earlier]
    if same and len(same) == len(stored):  # Otherwise a row may belong to other replies.
        masking = secrets.except_in(committed_text(played.case))
        found += [EarlierAnswer(masking.data(apps_columns(row, today, answer))) for row in rows]
    kept, seen = [], [apps_columns(today, today, answer)]
    for earlier in found:
        if (older := in_outputs.masked(earlier.answer)) not in seen:
            kept.append(replace(earlier, answer=older))
            seen.append(older)
    return kept


def accept_earlier(recipe: Recipe, accepted: Mapping[str, Iterable[str]]) -> None:
    """`accepted` has, by case, the hashes of the checks that the case may now fail."""

    def with_marks(case: CaseCalls) -> CaseCalls:
        marks = accepted.get(case.case, ())
        earlier = [replace(e, accepted=sorted({*e.accepted, *marks})) for e in case.earlier]
        return replace(case, earlier=earlier)

    write_calls(recipe.calls, map(with_marks, read_calls(recipe.calls).values()))
