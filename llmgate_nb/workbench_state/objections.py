"""Where in an output the checks and judges found fault."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import regex
from rapidfuzz.fuzz import partial_ratio_alignment

from ..cases.case import Case, traffic_columns
from ..cases.conversation import Conversation, column_calls, read_calls, read_if_possible
from ..cases.traffic import TRACE
from ..checks.base import Check, found_pieces, inline_value
from ..checks.evaluate import Evaluator, Miss, select
from ..checks.grounding import Grounded
from ..checks.paths import Steps as Steps
from ..checks.text import Contains, ContainsAny, Regex
from ..checks.view import Spot
from ..common.errors import LlmgateError

_SECONDS = 0.05  # For display only: no result depends on it.


class Objection(NamedTuple):
    """Text to find, or else the whole value at `steps` in the output's JSON, or a call or a turn."""

    by: str
    steps: Steps = ()
    pattern: str | None = None
    claim: str | None = None
    spot: Spot | None = None

    def spans(self, text: str, steps: Steps) -> Iterator[tuple[int, int]]:
        if self.claim:
            # A judge words a claim in its own way.
            near = partial_ratio_alignment(self.claim, text, score_cutoff=70)
            if near and near.dest_end - near.dest_start >= len(self.claim) / 2:
                yield near.dest_start, near.dest_end
        elif self.pattern is None:
            if steps == self.steps and self.spot is None:
                yield 0, len(text)
        elif steps[: len(self.steps)] == self.steps:
            with suppress(regex.error, TimeoutError):
                yield from (
                    found.span() for found in regex.finditer(self.pattern, text, timeout=_SECONDS)
                )


def of_check(check: Check, case: Case, miss: Miss) -> list[Objection]:
    column = check.column.casefold()
    if column not in ("output", TRACE) or miss.kind != "wrong":
        return []
    spots = _spots(check, case)
    if column == "output":
        return [Objection(check.id, spot=spot) for spot in spots] + _in_text(check, case, miss)
    in_trace = (spot._replace(place=spot.place._replace(in_trace=True)) for spot in spots)
    is_drawn = TRACE in traffic_columns(case)
    return [Objection(check.id, spot=spot) for spot in in_trace] if is_drawn else []


def calls_apart(case: Case) -> dict[str, Conversation]:
    """The calls that the output's turns do not show: under "column", or under "output" as a list."""
    found = {}
    with suppress(LlmgateError):
        if (column := column_calls(case)) and column.calls:
            found["column"] = column
    with suppress(LlmgateError):
        if read_if_possible(case.output) is None and (own := read_calls(case.output)).calls:
            found["output"] = own
    return found


def _spots(check: Check, case: Case) -> list[Spot]:
    if check.path is None:  # A path's places are not those of the whole output.
        with suppress(LlmgateError):
            [view] = select(case, check.column.casefold(), None, strip_fence=check.strip_fence)
            return Evaluator(check).spots(view)
    return []


def _in_text(check: Check, case: Case, miss: Miss) -> list[Objection]:
    with suppress(LlmgateError):
        if sought := _sought(check, case):
            return [Objection(check.id, miss.steps, sought)]
    return [Objection(check.id, miss.steps)] if miss.steps else []


def _sought(check: Check, case: Case) -> str | None:
    value = inline_value(check)
    fold = "(?i)" if getattr(check, "ignore_case", False) else ""
    if check.negate and isinstance(check, Regex) and isinstance(value, str):
        return fold + value
    if check.negate and isinstance(check, Contains | ContainsAny) and isinstance(value, str | list):
        return fold + _any_of([value] if isinstance(value, str) else value)
    views = select(case, "output", check.path, strip_fence=check.strip_fence)
    if check.turns != "last" and not check.leak:
        views = views[0].each_turn(with_arguments=False)
    pieces = [piece for view in views for piece in found_pieces(check, view)]
    if pieces and isinstance(check, Grounded) and all(piece.isascii() for piece in pieces):
        return rf"(?i)(?<!\w)(?:{_any_of(pieces)})(?!\w)"
    return _any_of(pieces) or None


def _any_of(pieces: Sequence[str]) -> str:
    return "|".join(map(regex.escape, sorted(pieces, key=len, reverse=True)))
