"""Before a recording is written, replay it once as a gate would, and refuse one that differs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ...cases.case import to_row
from ...common.errors import LlmgateError
from ...common.jsontext import as_text, leaves
from ..recipe import Recipe
from .bodies import content_of
from .calls import Call
from .differences import Difference, differences, from_nearest, shown
from .ignoring import Ignoring
from .play import Play, Played, replay_keys
from .results import crash_error, safe_error, when
from .varying import is_shuffled, patterns_for, todays_dates

# Another year, month, day, weekday, hour and minute.
_LATER = ((400 * 24 + 5) * 60 + 7) * 60
_RUNS = ("first run", "second run")
_KEPT = "Nothing was written, and the replies are kept for the next try."
_STATE = "If it keeps something between cases, such as a cache, record with --concurrency 1."


def reproduced(recipe: Recipe, first: Sequence[Played]) -> list[Played]:
    """The first run, without the calls that a gate will not make. It starts with the start-up."""
    keys, by_id = replay_keys(recipe), {played.case.id: played for played in first}
    requests, outputs = Ignoring(keys.ignore), Ignoring(keys.ignore_in_outputs)
    refusals: list[LlmgateError] = []

    def go_on(again: Played) -> bool:
        if refusal := _refusal(by_id[again.case.id], again, requests, outputs):
            refusals.append(refusal)
        return not refusals

    stored = [call for played in first for call in _with_races_reversed(played.calls, requests)]
    cases = [played.case for played in first[1:] if not played.attempt.problem]
    # A command shares nothing between its cases, so they may run side by side.
    lanes = 4 if recipe.keys.command else 1
    second = Play(recipe, stored, later_by=_LATER).run(cases, lanes, go_on) if cases else []
    if refusals:
        raise refusals[0]
    if recipe.keys.command:
        for played in second:
            _refuse_todays_date(played, requests, outputs)
    for again in second:
        made, played = set(map(id, again.calls)), by_id[again.case.id]
        by_id[again.case.id] = played._replace(calls=[c for c in played.calls if id(c) in made])
    return list(by_id.values())


def _with_races_reversed(calls: list[Call], requests: Ignoring) -> list[Call]:
    """In a gate, equal requests that are sent together may arrive in any order."""
    raced = defaultdict(list)
    for call in calls:
        if call.raced:
            raced[requests.key(call.request)].append(call)
    return [raced[requests.key(call.request)].pop() if call.raced else call for call in calls]


def _refusal(
    first: Played, again: Played, requests: Ignoring, outputs: Ignoring
) -> LlmgateError | None:
    if again.missed:
        request = again.missed[0]
        found = from_nearest(request, again.unused, requests)
        what = f"{request} was not the same" if found else f"it also sent {request}"
        return _not_repeatable(first, what, found, "ignore")
    if again.attempt.problem:
        return crash_error(
            again,
            "That was on replay, where it has no keys and its clock is a year ahead. "
            f"If it needs a variable, give a placeholder under `replay.env`. {_KEPT}",
        )
    was, now = (outputs.masked(played.attempt.answer) for played in (first, again))
    if found := list(differences(was, now)):
        return _not_repeatable(first, "its output was not the same", found, "ignore_in_outputs")
    return None


def _not_repeatable(first: Played, what: str, found: list[Difference], key: str) -> LlmgateError:
    if any(call.raced for call in first.calls):
        advice = [
            "It sends equal requests at the same time, and either may get either reply.",
            "Make them differ, as with a `seed` for each, or sort the replies.",
        ]
    elif found and is_shuffled(found):
        advice = ["The same things came in another order. Sort them, or shuffle with a fixed seed."]
    elif patterns := patterns_for(found):
        advice = _suggestion(key, patterns)
    else:
        advice = [f"Make that part the same each time, or name it under `replay.{key}`.", _STATE]
    return safe_error(
        f"the app is not repeatable: run again {when(first)} with the same replies, {what}. {_KEPT}",
        [*shown(found, _RUNS), *advice],
    )


def _suggestion(key: str, patterns: Iterable[str]) -> list[str]:
    listed = ", ".join("'{}'".format(pattern.replace("'", "''")) for pattern in patterns)
    return [
        "If that part does not matter, add this under `replay` in the recipe:",
        f"  {key}: [{listed}]",
    ]


def _refuse_todays_date(played: Played, requests: Ignoring, outputs: Ignoring) -> None:
    """A command's clock cannot be set forward, so a date that it was not given counts as today's."""
    replies = (content_of(call.reply).decode(errors="replace") for call in played.calls)
    given = " ".join([as_text(to_row(played.case)), *replies])
    sides = {
        "ignore": ("a request", [requests.counted(call.request) for call in played.calls]),
        "ignore_in_outputs": ("its output", outputs.masked(played.attempt.answer)),
    }
    for key, (where, value) in sides.items():
        for text in leaves(value):
            for spelling, pattern in todays_dates(text):
                if spelling not in given:
                    raise safe_error(
                        f"the app is not repeatable: {when(played)}, {where} holds today's date, "
                        f"{spelling}, so the gate would fail tomorrow. {_KEPT}",
                        _suggestion(key, [pattern]),
                    )
