"""Run a gate's checks over a stream of cases."""

from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b
from typing import Any

from ..cases.case import ROLES, Case, RowNumber
from ..checks.base import Check, check_keys
from ..checks.evaluate import CRASH, Evaluator, Miss, misses
from ..common.errors import count
from ..common.jsontext import encode_sorted
from .scope import Scope
from .tally import Tally
from .verdict import Failure, Verdict

OnFailure = Callable[[str, Failure], object]
_DIGEST_BYTES = 16


class Engine:
    """Says for one case at a time which checks apply, and how it does on each."""

    def __init__(self, checks: Sequence[Check]) -> None:
        self.evaluators = [Evaluator(check) for check in checks]
        self._scope = Scope(self.evaluators)

    def results(self, case: Case) -> tuple[list[Evaluator], dict[Evaluator, Miss]]:
        """The checks that apply to the case, and the misses among them."""
        applied, unclear = self._scope.find(case)
        if case.output is None:
            # A crash outside every `when` must still turn the gate red, so the first check takes it.
            applied = [*applied, *unclear] or self.evaluators[:1]
            return applied, dict.fromkeys(applied, CRASH)
        found = misses(applied, case)
        return ([*applied, *unclear], found | unclear) if unclear else (applied, found)


def decide(
    name: str,
    checks: Sequence[Check],
    cases: Iterable[Case],
    *,
    min_cases: int = 1,
    on_failure: OnFailure | None = None,
) -> Verdict:
    engine = Engine(checks)
    tallies = {evaluator: Tally(evaluator.check) for evaluator in engine.evaluators}
    named = {column.casefold() for check in checks for _, column in check._columns()}
    extras = sorted(named.difference(ROLES))
    unseen = named - {"id", "output"}
    total = unchecked = digest = 0
    for case in cases:
        total += 1
        applied, found = engine.results(case)
        unchecked += not applied
        for evaluator in applied:
            tally = tallies[evaluator]
            if evaluator not in found and not tally.watches_passes:
                tally.applied += 1
            elif (failure := tally.add(case, found.get(evaluator))) and on_failure:
                on_failure(evaluator.check.id, failure)
        if unseen:
            unseen = {column for column in unseen if case.get(column) in (None, [])}
        digest += _hash(_content(case, extras, found))

    error: str | None
    if total < min_cases:
        error = f"there are {count(total, 'case')}, fewer than min_cases of {min_cases:,}"
    else:
        error = next(filter(None, (_error(tally, unseen) for tally in tallies.values())), None)
    results = [tally.result() for tally in tallies.values()]
    digest += _hash([_resolved(check) for check in checks])
    return Verdict(
        gate=name,
        status="error" if error else "fail" if any(r.status != "pass" for r in results) else "pass",
        digest=f"{digest % 256**_DIGEST_BYTES:0{2 * _DIGEST_BYTES}x}",
        cases=total,
        error=error,
        checks=results,
        remarks=[f"no check applies to {count(unchecked, 'case')}"] if unchecked else [],
    )


def _error(tally: Tally, unseen: set[str]) -> str | None:
    absent = (
        f"it reads `{column}`, which no case has; name yours with `columns: {{{column}: NAME}}`"
        if key == "type"
        else f"`{key}` names `{column}`, which no case has; a column with a role goes by the role's name"
        for key, column in tally.check._columns()
        if column.casefold() in unseen
    )
    problem = next(absent, None) or tally.error()
    return problem and f"check `{tally.check.id}`: {problem}"


def _content(case: Case, extras: list[str], found: dict[Evaluator, Miss]) -> tuple[Any, ...]:
    """A case's part in the digest. A row number is left out, since it depends on the order."""
    return (
        None if isinstance(case.id, RowNumber) else case.id,
        case.input,
        case.output,
        case.expected,
        case.contexts,
        case.tools,
        case.group,
        [case.get(column) for column in extras],
        {evaluator.check.id: miss.kind for evaluator, miss in found.items()},
    )


def _resolved(check: Check) -> dict[str, Any]:
    return {
        key: value for key, value in check_keys(check).items() if key not in ("why", "examples")
    }


def _hash(value: Any) -> int:
    return int.from_bytes(blake2b(encode_sorted(value), digest_size=_DIGEST_BYTES).digest())
