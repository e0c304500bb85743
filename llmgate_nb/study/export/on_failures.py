"""What the gate does about a check that fails today: known failures, a floor, or stay red."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, get_args

from msgspec.structs import replace

from ...cases.case import RowNumber
from ...checks.base import Check
from ...checks.known_failures import covering, entry_for
from ...common.errors import LlmgateError, count, nearest, some
from ...gate.scope import cell_text
from ...statistics import floors
from ...statistics.outcomes import Outcome

OnFailures = Literal["known", "floor", "strict"]

_CHOICES = """\
Choose with on_failures=, for all of them or as a dict by check id:
  "known"   lists today's failing cases, and any other blocks. For failures that repeat from recording to recording.
  "floor"   sets a pass rate that an unchanged app seldom trips. For failures that move about.
  "strict"  leaves the gate red until the app is fixed."""


class NoFloor(LlmgateError):
    def __init__(self, check: Check) -> None:
        within = f" in some value of `{check.per}`" if check.per else ""
        super().__init__(
            f"`{check.id}` has too few passing cases or groups{within} for a floor above 0; "
            'add cases, or choose "known" or "strict"'
        )
        self.check = check.id


class Decision(NamedTuple):
    check: Check
    how: OnFailures | Literal["as given"]
    caught_from: float | None = None  # For a floor: the failure rate that it catches 4 times in 5.


def decide_on_failures(
    checks: Sequence[Check],
    outcomes: Mapping[str, list[Outcome]],
    red: set[str],
    on_failures: OnFailures | Mapping[str, OnFailures] | None,
) -> list[Decision]:
    """`red` holds the ids of the checks that do not hold as they stand."""
    choices = {check.id: _choice(check, on_failures) for check in checks if check.id in red}
    if undecided := [name for name, choice in choices.items() if choice is None]:
        lines = [f"  {name} fails {_failing(outcomes[name])}" for name in undecided]
        raise LlmgateError(
            "\n".join(["Nothing was exported, as some checks fail today:", *lines, _CHOICES])
        )
    for name, choice in choices.items():
        crashed = [o.case.id for o in outcomes[name] if o.miss and o.miss.kind == "crash"]
        if crashed and choice != "strict":
            raise LlmgateError(
                f"the app crashed on {some(crashed)}, which nothing excuses; "
                'record those again, or choose "strict"'
            )
    seen = {c.id: samples(c, outcomes[c.id]) for c in checks if choices.get(c.id) == "floor"}
    # Under `per`, each class can trip the floor.
    risk = floors.risk_each(sum(map(len, seen.values())))
    decisions = []
    for check in checks:
        strict = replace(check, min_pass_rate=1, known_failures=[])
        match choices.get(check.id):
            case "floor":
                decisions.append(_with_floor(strict, [*seen[check.id].values()], risk))
            case "known":
                decisions.append(_with_known(strict, outcomes[check.id]))
            case "strict":
                decisions.append(Decision(strict, "strict"))
            case _:
                decisions.append(Decision(check, "strict" if check == strict else "as given"))
    return decisions


def require_valid(on_failures: object, checks: Sequence[Check]) -> None:
    ids = [check.id for check in checks]
    by_id = on_failures if isinstance(on_failures, Mapping) else dict.fromkeys(ids, on_failures)
    for name, choice in by_id.items():
        if name not in ids:
            raise LlmgateError(
                f"on_failures names `{name}`, which is no check; {nearest(str(name), ids)}"
            )
        if choice is not None and choice not in get_args(OnFailures):
            raise LlmgateError(
                f"on_failures cannot be {choice!r}; {nearest(str(choice), get_args(OnFailures))}"
            )


def _choice(
    check: Check, on_failures: OnFailures | Mapping[str, OnFailures] | None
) -> OnFailures | None:
    if not isinstance(on_failures, Mapping):
        return "strict" if check.leak and on_failures == "floor" else on_failures
    if check.leak and on_failures.get(check.id) == "floor":
        raise LlmgateError(
            f'`{check.id}` checks for leaks, which get no floor; choose "strict" or "known"'
        )
    return on_failures.get(check.id)


def _failing(outcomes: list[Outcome]) -> str:
    failing = [outcome.case.id for outcome in outcomes if outcome.miss]
    return f"{len(failing):,} of {count(len(outcomes), 'case')}: {some(failing)}"


def samples(check: Check, outcomes: list[Outcome]) -> dict[str | None, floors.Sample]:
    """One for each value of `per`."""
    classes = defaultdict(list)
    for outcome in outcomes:
        classes[check.per and cell_text(outcome.case, check.per)].append(outcome)
    return {
        name: floors.sample(
            [bool(miss) for _, miss in members], [case.group or (case.id,) for case, _ in members]
        )
        for name, members in classes.items()
    }


def _with_floor(check: Check, samples: list[floors.Sample], risk: float) -> Decision:
    lowest = min(floors.floor(sample, risk) for sample in samples)
    if lowest <= 0:
        raise NoFloor(check)
    caught_from = max(floors.caught_from(sample, lowest) for sample in samples)
    return Decision(replace(check, min_pass_rate=lowest), "floor", caught_from)


def _with_known(check: Check, outcomes: list[Outcome]) -> Decision:
    failing = [case for case, miss in outcomes if miss]
    known = set(map(entry_for, failing))
    if all(known & covering(case) for case, _ in outcomes):
        raise LlmgateError(
            f"`{check.id}` fails every case or input, so with all of them known it would check nothing"
        )
    if any(isinstance(case.id, RowNumber) for case in failing):
        raise LlmgateError(
            f"`{check.id}` cannot list cases that have no `id`; add that column to their file"
        )
    return Decision(replace(check, known_failures=[k.entry() for k in sorted(known)]), "known")
