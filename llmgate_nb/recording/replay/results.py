"""What a played case amounts to: a row of the recording, or an error for its author."""

from collections.abc import Collection, Iterable, Sequence

from ...cases.conversation import CACHE_COLUMNS, is_cut_off
from ...common.errors import LlmgateError, some
from ...common.jsontext import Row
from ..recipe import Recipe
from ..rows import answered, crashed
from ..runner import Played, behind_the_scenes, safe_error
from .calls import Call, builds_an_index, written_usage
from .matching import Ignoring


def row_of(played: Played, recipe: Recipe) -> Row:
    """Time and tokens are those of the stored calls, so they are the same on every replay."""
    if played.attempt.answer is None:
        return crashed(played.case, played.attempt.problem)
    answer = Ignoring(recipe.replay.ignore_in_outputs).masked(played.attempt.answer)
    calls = played.traffic.calls
    usage = _usage(calls, Ignoring(recipe.replay.ignore))
    # An app that counts its own input tokens may not have counted the cached ones.
    own = {*answer, *CACHE_COLUMNS} if "input_tokens" in answer else set(answer)
    measured = {name: cell for name, cell in usage.items() if name not in own}
    ms = sum(call.ms for call in calls if not builds_an_index(call.request, played.case))
    return answered(played.case, answer | measured, ms)


def paid_calls(calls: Iterable[Call]) -> list[Call]:
    """Each GET of a stored response repeats its tokens, which were paid for once."""
    paid, seen = [], set()
    for call in calls:
        name = call.usage.id if call.usage else None
        if not (name and name in seen and call.request.method == "GET"):
            paid.append(call)
        seen.add(name)
    return paid


def _usage(calls: Sequence[Call], ignoring: Ignoring) -> Row:
    """From the counts that were stored with the calls, so that a new reader changes no old row."""
    calls = paid_calls(calls)
    if len({call.usage.finish_reason for call in calls if call.usage}) > 1:
        calls = ignoring.by_length(calls)
    written = written_usage(calls)
    if not written:
        return {}
    reasons = [usage.finish_reason for usage in written]
    columns: Row = {
        "model": ", ".join(sorted({usage.model for usage in written if usage.model})) or None,
        "finish_reason": next(filter(is_cut_off, reasons), reasons[-1]),
    }
    for name in ("input_tokens", "output_tokens"):
        counts = [getattr(usage, name) for usage in written]
        columns[name] = None if None in counts else sum(counts)
    for name in CACHE_COLUMNS:
        columns[name] = sum(getattr(usage, name) for usage in written) or None
    return {name: cell for name, cell in columns.items() if cell is not None}


def require_calls(recipe: Recipe, run: Collection[Played], so: str = "") -> None:
    """A run that stores nothing, or never calls a listed function, is not testing what it seems to."""
    requests = [
        c.request for each in run for c in each.traffic.calls if not c.request.is_users_turn
    ]
    if not requests:
        raise safe_error(
            f"the app made no call to the recipe's `services`, `hosts` or `functions`{so}",
            [
                "It may be hiding an error, answering from a cache on disk, or calling its model",
                "at another address with a client that follows no proxy.",
                *next(filter(None, map(behind_the_scenes, run)), []),
            ],
        )
    called = {request.path for request in requests if request.is_function}
    if unused := [spec for spec in recipe.replay.functions if spec not in called]:
        raise LlmgateError(
            f"no case called {some(unused)}, of the recipe's `functions`{so}. "
            "Correct the name, add an input that needs it, or take it off the list"
        )
