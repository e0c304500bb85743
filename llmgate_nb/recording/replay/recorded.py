"""The committed recording of a recipe with `replay`, and what earlier code made of the same replies."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress

from msgspec.structs import replace

from ...common.errors import LlmgateError
from ...common.json_lines import JsonLines
from ...common.jsontext import Row
from ...common.secrets import Secrets
from ..recipe import Recipe
from ..rows import apps_columns
from ..runner import Played, committed_text
from .calls import CaseCalls, EarlierAnswer, has_a_new_reply, text_of_replies
from .calls_file import read_calls, write_calls
from .matching import Ignoring
from .results import row_of


def recorded_rows(recipe: Recipe, *, after_merge: bool = False) -> list[Row]:
    """With `after_merge`, it passes over the lines that are no rows."""
    file, rows = JsonLines(recipe.cases, "a row of a recording", 1, recipe.cases.name), []
    for line in file.lines(both_sides=after_merge):
        try:
            rows.append(file.read(line, Row))
        except LlmgateError:
            if not after_merge:
                raise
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
    if all(row == today for row in rows) and not any(each.earlier for each in stored):
        return []
    is_same = [not has_a_new_reply(each.calls, played.traffic.calls) for each in stored]
    found = [earlier for each in compress(stored, is_same) for earlier in each.earlier]
    if len(rows) == len(stored):  # Each side of a conflict has its own replies.
        rows = list(compress(rows, is_same))
    masking = secrets.except_in(
        lambda: committed_text(played.case) + text_of_replies(played.traffic.calls)
    )
    for row in rows if any(is_same) else ():
        if row.get("output") is not None:
            found.append(EarlierAnswer(masking.data(apps_columns(row, today, answer))))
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
