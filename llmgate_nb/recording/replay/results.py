"""What a played case amounts to: a row of the recording, or an error for its author."""

from collections.abc import Iterable

from ...cases.conversation import is_cut_off
from ...checks.secrets import mask
from ...common.calling import without_keys
from ...common.errors import DetailedError
from ...common.jsontext import Row
from ..rows import answered, crashed
from .calls import STARTUP, Call, builds_an_index, written_usage
from .ignoring import Ignoring
from .play import Played


def row_of(played: Played, in_outputs: Ignoring) -> Row:
    """Time and tokens are those of the stored calls, so they are the same on every replay."""
    if played.attempt.answer is None:
        return crashed(played.case, played.attempt.problem)
    answer = in_outputs.masked(played.attempt.answer)
    measured = {name: cell for name, cell in _usage(played.calls).items() if name not in answer}
    ms = sum(call.ms for call in played.calls if not builds_an_index(call.request, played.case))
    return answered(played.case, answer | measured, ms)


def _usage(calls: list[Call]) -> Row:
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
    return {name: cell for name, cell in columns.items() if cell is not None}


def when(played: Played) -> str:
    return "while it was imported" if played.case.id == STARTUP else f"on case {played.case.id}"


def crash_error(played: Played, advice: str = "") -> DetailedError:
    problem = f"the app failed {when(played)}: {played.attempt.problem}"
    return safe_error(
        f"{problem.rstrip('.')}. {advice}" if advice else problem, played.attempt.details
    )


def safe_error(message: str, details: Iterable[str]) -> DetailedError:
    """It goes to CI's log, and may quote a key or a customer's address."""
    return DetailedError(mask(without_keys(message)), [mask(without_keys(d)) for d in details])
