"""What a gate does: run today's code against the stored replies, and compare with the recording."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from ...cases.case import Case
from ...common.errors import LlmgateError, count, some
from ...common.files import read_text
from ...common.formats import merge_conflict
from ...common.jsontext import Row
from ..recipe import Recipe
from ..rows import cases_to_ask
from ..stamp import record_command
from .calls import STARTUP, Call
from .calls_file import read_calls
from .differences import differences, from_nearest, shown
from .environment import replay_keys
from .ignoring import Ignoring
from .play import Play, Played
from .results import crash_error, row_of, safe_error, when

# An app may wait and retry after each refusal, and the answer is known after the first.
_MOST_MISSES = 10


class Rerun(NamedTuple):
    rows: list[Row]
    remark: str
    unrecorded: LlmgateError | None  # If the rows are not those of the recording.


def rerun(recipe: Recipe, jobs: int) -> Rerun:
    """Raises if a request has no stored reply, or if the app fails."""
    cases = cases_to_ask(recipe)
    try:
        stored, recorded = read_calls(recipe.calls), _recorded(recipe)
    except LlmgateError as error:
        raise LlmgateError(f"{error}. Run: {record_command(recipe)}") from None
    if jobs > 1:
        # An app that keeps state, such as a cache, may act otherwise in several processes.
        # So unless they give the recording exactly, one process decides.
        try:
            if not (today := _rerun(recipe, cases, stored, recorded, jobs)).unrecorded:
                return today
        except LlmgateError:
            pass
    return _rerun(recipe, cases, stored, recorded, 1)


def _rerun(
    recipe: Recipe, cases: list[Case], stored: list[Call], recorded: list[Row], jobs: int
) -> Rerun:
    missing: list[Played] = []

    def go_on(played: Played) -> bool:
        if played.missed:
            missing.append(played)
            return len(missing) < _MOST_MISSES and not played.attempt.fatal
        return not played.attempt.problem

    play = Play(recipe, stored)
    run = play.run(cases, jobs, go_on)
    if missing:
        raise _miss_error(recipe, missing, play.ignoring, complete=len(run.cases) == len(cases))
    if failed := next((each for each in run.steps if each.attempt.problem), None):
        raise crash_error(failed)
    in_outputs = Ignoring(replay_keys(recipe).ignore_in_outputs)
    rows = [row_of(each, in_outputs) for each in run.cases]
    calls = sum(len(each.calls) for each in run.steps)
    remark = f"today's code ran on {count(calls, 'stored call')}"
    if recipe.keys.command:
        remark += "; a `command` cannot be kept from opening other connections"
    unrecorded = _unrecorded(recipe, recorded, rows)
    if unrecorded:
        remark += "; its outputs are not those of the recording"
    return Rerun(rows, remark, unrecorded)


def _recorded(recipe: Recipe) -> list[Row]:
    text, rows = read_text(recipe.cases, recipe.cases.name), []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                rows.append(msgspec.json.decode(line, type=Row))
        except (msgspec.DecodeError, RecursionError):
            cause = merge_conflict(text) or "not a row of a recording"
            raise LlmgateError(f"{recipe.cases.name}:{number}: {cause}") from None
    return rows


def _miss_error(
    recipe: Recipe, missing: Sequence[Played], ignoring: Ignoring, *, complete: bool
) -> LlmgateError:
    first, request = missing[0], missing[0].missed[0]
    where = when(first)
    if len(missing) > 1 and first.case.id != STARTUP:
        cases = f"{'' if complete else 'at least '}{len(missing)} cases"
        where = f"on {cases} ({some(each.case.id for each in missing)})"
    heading = f"{request}, {when(first)},"
    if found := from_nearest(request, first.unused, ignoring):
        details = [f"{heading} differs from the stored request in:", *shown(found)]
    elif first.calls:
        details = [f"{heading} is one request more than was recorded."]
    else:
        details = [f"{heading} is new: nothing like it is stored."]
    return safe_error(
        f"the app made a request that has no stored reply, {where}. "
        f"Run this, which sends only the new requests to the real service: {record_command(recipe)}",
        details,
    )


def _unrecorded(recipe: Recipe, recorded: list[Row], rows: list[Row]) -> LlmgateError | None:
    before, after = ({str(row.get("id")): row for row in side} for side in (recorded, rows))
    changes = {
        name: found
        for name in after | before
        if (found := list(differences(before.get(name, {}), after.get(name, {}))))
    }
    if not changes and len(recorded) == len(rows):
        return None
    if not changes:
        return LlmgateError(f"{recipe.cases.name} has a row twice. Run: {record_command(recipe)}")
    first = next(iter(changes))
    if first not in after:
        details = [f"Case {first} is no longer among the inputs."]
    elif first not in before:
        details = [f"Case {first} is not in the recording."]
    else:
        details = [f"Case {first} differs in:", *shown(changes[first], ("recorded", "now"))]
    return safe_error(
        f"every check held, but {recipe.cases.name} is out of date for "
        f"{count(len(changes), 'case')} ({some(changes)}). "
        f"Run this, which needs no key: {record_command(recipe)}",
        details,
    )
