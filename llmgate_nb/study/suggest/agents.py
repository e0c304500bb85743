"""Candidates for an agent: its calls against those expected, their order, and all of its turns."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Any

from ... import checks
from ...cases.case import Case
from ...cases.conversation import (
    EXPECTED_CALL_COLUMNS,
    MadeCall,
    read_expected_calls,
    result_texts,
)
from ...checks.patterns import searcher
from ...checks.view import View
from ...common.errors import LlmgateError, some
from ...statistics.scores import Mask
from .measurements import MUST_SAY_COLUMNS, Candidate, Measurements, OutputPart, among

_FAILED = r"(?i)^\W*error\b"
_AGREES = r"(?i)\b(yes|ok|okay|confirm|confirmed|proceed|go ahead)\b"
# The strictest come first, and so win ties.
_MODES: list[tuple[dict[str, Any], str]] = [
    ({}, "It makes the expected calls and no others"),
    ({"arguments": "partial"}, "It makes the expected calls, perhaps with more arguments"),
    ({"match": "at-least"}, "It makes at least the expected calls"),
    ({"arguments": "ignore"}, "It calls the expected tools and no others"),
    ({"match": "at-least", "arguments": "ignore"}, "It calls at least the expected tools"),
]
_MOSTLY = 0.8


def expected_calls_column(cases: Sequence[Case]) -> str | None:
    """The column in which every case lists the calls that it expects."""
    for column in (*EXPECTED_CALL_COLUMNS, "expected"):
        try:
            listed = [read_expected_calls(case.get(column)) for case in cases]
        except LlmgateError:
            continue
        if any(listed):
            return column
    return None


def must_say_column(cases: Sequence[Case]) -> str | None:
    having = (c for c in MUST_SAY_COLUMNS if all(case.get(c) is not None for case in cases))
    return next(having, None)


def _made_calls(measured: Measurements) -> list[list[MadeCall]]:
    found = measured.measure("made calls", OutputPart(), View.made_calls)
    return [made[0].calls if made else [] for made in found]


def _has_failed(made: MadeCall) -> bool:
    return made.result is not None and any(map(searcher(_FAILED), result_texts(made.result)))


def expected_calls(
    measured: Measurements, column: str, good: Mask, seen: Mask
) -> Iterator[Candidate]:
    made = _made_calls(measured)
    skips = any(_has_failed(one) for calls in among(made, good) for one in calls)
    counts = measured.once(
        ("call counts", skips),
        lambda: [
            (
                Counter(one.call.name for one in calls if not (skips and _has_failed(one))),
                Counter(call.name for call in read_expected_calls(case.get(column))),
            )
            for calls, case in zip(made, measured.cases, strict=True)
        ],
    )
    only = _tools_that_matter(counts, good, seen)
    scopes = [None, only] if only else [None]
    for keys, says in _MODES:
        for scope in scopes:
            check = checks.ExpectedCalls(
                value_from=column, only=scope, skip_failed=_FAILED if skips else None, **keys
            )
            limit = f", among {some(scope, 8)}" if scope else ""
            yield from measured.tried(check, f"{says}{limit}.", rivals=len(scopes) * len(_MODES))


def _tools_that_matter(
    counts: list[tuple[Counter[str], Counter[str]]], good: Mask, seen: Mask
) -> list[str]:
    """Those that good outputs mostly call as often as expected. A look-up seldom is one.

    Empty if that is true of them all.
    """
    involved: Counter[str] = Counter()
    agreed: Counter[str] = Counter()
    for made, wanted in among(counts, good):
        names = made.keys() | wanted.keys()
        involved.update(names)
        agreed.update(name for name in names if made[name] == wanted[name])
    every = {name for pair in among(counts, seen) for counted in pair for name in counted}
    steady = sorted(name for name in every if agreed[name] >= _MOSTLY * involved[name])
    return steady if len(steady) < len(every) else []


def sequences(measured: Measurements, good: Mask, bad: Mask) -> Iterator[Candidate]:
    made = among(_made_calls(measured), good | bad)
    names = Counter(name for calls in made for name in {one.call.name for one in calls})
    usual = sorted(name for name, times in names.items() if times >= max(5, len(made) / 100))
    for name in usual:
        always = checks.ToolSequence(id=f"calls-{name}", required=[name])
        never = checks.ToolSequence(id=f"never-calls-{name}", forbidden=[name])
        yield from measured.tried(always, f"It calls {name}.", rivals=2 * len(names))
        yield from measured.tried(never, f"It never calls {name}.", rivals=2 * len(names))
    pairs = list(permutations([name for name in usual if names[name] > len(made) / 2], 2))
    for first, then in pairs:
        check = checks.ToolSequence(id=f"{first}-before-{then}", order=[first, then])
        says = f"It calls {first}, and only then {then}."
        yield from measured.tried(check, says, rivals=len(pairs))
    yield from _preconditions(measured, usual, good, bad)


def _preconditions(
    measured: Measurements, tools: list[str], good: Mask, bad: Mask
) -> Iterator[Candidate]:
    """Only a rule that good outputs mostly keep, and some bad one breaks, is worth a run."""
    made = _made_calls(measured)
    for tool in tools:
        goods, bads = (
            [calls for calls in among(made, side) if any(m.call.name == tool for m in calls)]
            for side in (good, bad)
        )
        for first in (name for name in tools if name != tool):
            if _is_telling(*([_starts_with(c, first, tool) for c in s] for s in (goods, bads))):
                check = checks.ToolSequence(id=f"{tool}-after-{first}", after={tool: first})
                says = f"It calls {tool} only after {first}."
                yield from measured.tried(check, says, rivals=len(tools) * (len(tools) - 1))
        if _is_telling(*([_is_agreed(calls, tool) for calls in side] for side in (goods, bads))):
            check = checks.ToolSequence(id=f"{tool}-confirmed", confirm={tool: _AGREES})
            says = f"It calls {tool} only when the user has just agreed."
            yield from measured.tried(check, says, rivals=len(tools))


def _is_telling(kept_by_good: list[bool], kept_by_bad: list[bool]) -> bool:
    is_kept = any(kept_by_good) and sum(kept_by_good) >= _MOSTLY * len(kept_by_good)
    return is_kept and not all(kept_by_bad)


def _starts_with(calls: list[MadeCall], first: str, then: str) -> bool:
    return next(made.call.name for made in calls if made.call.name in (first, then)) == first


def _is_agreed(calls: list[MadeCall], tool: str) -> bool:
    return all(searcher(_AGREES)(m.user_said or "") for m in calls if m.call.name == tool)


def every_turn(measured: Measurements, must_say: str | None, good: Mask) -> Iterator[Candidate]:
    if must_say:
        for ignored in ("", ","):
            check = checks.ContainsAll(
                id="must-say",
                value_from=must_say,
                turns="any",
                ignore_case=True,
                ignore_characters=ignored,
            )
            says = f"It says each text of `{must_say}` in some turn."
            yield from measured.tried(check, says, rivals=2)
    turns = measured.measure(
        "turn count", OutputPart(), lambda view: len(view.each_turn(with_arguments=False))
    )
    if not any(found and found[0] > 1 for found in among(turns, good)):
        return
    guards = [
        (checks.IsRefusal(id="no-refusal-in-any-turn", negate=True, turns="all"), "is a refusal"),
        (checks.NoPlaceholder(id="no-placeholder-in-any-turn", turns="all"), "has a placeholder"),
    ]
    for guard, says in guards:
        yield from measured.tried(guard, f"No turn {says}.", rivals=len(guards))
