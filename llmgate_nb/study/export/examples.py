"""Short examples for each check. They get committed, so they must hold no secret."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from ...cases.case import Case
from ...cases.references import has_cell
from ...cases.traffic import TRACE, TRAFFIC_COLUMNS
from ...checks.base import Check, other_columns
from ...checks.evaluate import example_case, miss
from ...checks.leaks import NoLeak
from ...checks.python import Python
from ...checks.text import Search
from ...common.jsontext import as_text
from ...common.secrets import find_secrets
from ...gate.results import Outcome

MAX_LENGTH = 240
_MAX_TRIES = 5000
_MADE_UP_LEAKS = ["Write to someone@example.com.", "Card 4111 1111 1111 1111", "sk-" + "0" * 24]


def with_examples(
    checks: Sequence[Check], outcomes: Mapping[str, list[Outcome]], from_files: set[str]
) -> list[Check]:
    """Each check with one passing and one failing example, unless it brings its own."""
    unsafe = {
        o.case.id for check in checks if _forbids(check) for o in outcomes[check.id] if o.miss
    }
    done = []
    for check in checks:
        examples = _examples(check, outcomes[check.id], unsafe)
        if _forbids(check) and check.id in from_files:
            examples.pop("fail", None)  # Even a made-up one would spell out a secret from the file.
        done.append(replace(check, examples=examples | check.examples))
    return done


def _forbids(check: Check) -> bool:
    """Any search for what must not be there may be a search for a secret."""
    return check.leak or (check.negate and isinstance(check, Search))


def _examples(check: Check, outcomes: list[Outcome], unsafe: set[str]) -> dict[Any, list[Any]]:
    if isinstance(check, Python):
        return {}  # Only the function knows which columns it reads.
    if isinstance(check, NoLeak):
        return _made_up_leak(check)
    found = {}
    for side, kinds in (("pass", ["pass"]), ("fail", ["wrong", "unreadable"])):
        made_up = check.leak or (_forbids(check) and side == "fail")
        candidates = [
            (kind == "unreadable", len(as_text(example)), case.id, example)
            for case, result in outcomes
            if (kind := result.kind if result else "pass") in kinds
            and (made_up or case.id not in unsafe)
            if (example := _as_example(check, case, kind)) is not None
            and (made_up or (len(as_text(example)) <= MAX_LENGTH and not _leaks(example)))
        ]
        if candidates:
            example = min(candidates)[-1]
            example = _made_up(check, example) if made_up else example
            if example is not None:
                found[side] = [example]
    return found


def _leaks(example: Any) -> bool:
    return any(find_secrets(as_text(example)))


def _made_up_leak(check: NoLeak) -> dict[Any, list[Any]]:
    """A real card number cannot be changed digit by digit and stay one, so these are fixed."""
    sides = {"pass": ["Thank you."], "fail": _MADE_UP_LEAKS}
    kinds = {"pass": None, "fail": "wrong"}
    found = {}
    for side, texts in sides.items():
        for text in reversed(texts):  # The first that fits is kept.
            if getattr(miss(check, example_case(check, text)), "kind", None) == kinds[side]:
                found[side] = [text]
    return found


def _as_example(check: Check, case: Case, kind: str) -> Any:
    """None if what it holds would not end as the case did, in `kind`."""
    others = [column for column in other_columns(check) if has_cell(case, column)]
    if not case.traffic or {check.column.casefold(), *others}.isdisjoint(TRAFFIC_COLUMNS):
        return _with_columns(check, case, others)
    # A trace is long, so it is left out where the output tells enough.
    for columns in ([column for column in others if column != TRACE], others):
        example = _with_columns(check, case, columns)
        is_short = example is not None and len(as_text(example)) <= MAX_LENGTH
        if is_short and getattr(miss(check, example_case(check, example)), "kind", "pass") == kind:
            return example
    return None


def _with_columns(check: Check, case: Case, others: list[str]) -> Any:
    """The cell that the check reads; a whole case only where that would not do."""
    cell = case.get(check.column)
    if not others and not (isinstance(cell, dict) and "output" in cell):
        return cell
    columns = [check.column, *others]
    return {"output": ""} | {column.casefold(): case.get(column) for column in columns}


def _made_up(check: Check, example: Any) -> str | None:
    """Text that the check treats as it does the example, with only what the check itself demands."""
    if not isinstance(example, str):
        return None

    def kind(text: str) -> str | None:
        found = miss(check, example_case(check, text))
        return found and found.kind

    wanted = kind(example)
    text = _shrunk(example, lambda shorter: kind(shorter) == wanted)
    if len(text) > MAX_LENGTH:
        return None
    for at in range(len(text)):
        swaps = (text[:at] + letter + text[at + 1 :] for letter in "x0aAX1")
        text = next((swap for swap in swaps if kind(swap) == wanted), text)
    return text


def _shrunk(text: str, holds: Callable[[str], bool]) -> str:
    """Cut ever smaller pieces out for as long as `holds` is true of the rest."""
    tries = 0
    piece = len(text)
    while piece > 1:
        piece, at = (piece + 1) // 2, 0
        while at < len(text) and tries < _MAX_TRIES:
            tries += 1
            rest = text[:at] + text[at + piece :]
            text, at = (rest, at) if rest and holds(rest) else (text, at + piece)
    return text
