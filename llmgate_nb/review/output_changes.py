"""What a change did to the outputs. The new checks judge both recordings, so only the outputs differ."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..cases.case import Case
from ..cases.conversation import transcript
from ..checks.evaluate import Miss
from ..checks.secrets import mask
from ..common.jsontext import clip
from ..gate.check_result import pass_rate
from ..gate.engine import Engine
from .version import Version

MissesByCase = dict[str, dict[str, Miss]]  # By case, then by check.


class ChangedCase(NamedTuple):
    case: str
    checks: list[str]
    reason: str
    old: str
    new: str


class OutputChanges(NamedTuple):
    rates: list[tuple[str, str, str]]  # Each check, before and after.
    changed: int
    failing: list[ChangedCase]
    mended: list[ChangedCase]


def output_changes(old: Version, new: Version) -> OutputChanges:
    engine, leaks = Engine(new.checks), {check.id for check in new.checks if check.leak}
    (rates_before, before), (rates_after, after) = (
        _run(engine, v.cases.values()) for v in (old, new)
    )

    def text(version: Version, misses: MissesByCase, name: str) -> str:
        if name not in version.cases:
            return "(no such case)"
        if (output := version.cases[name].output) is None:
            return "(no output)"
        hidden = leaks.intersection(misses.get(name, ()))
        return (
            "(not shown, as it may hold a leak)" if hidden else clip(mask(transcript(output)), 300)
        )

    def changed_cases(here: MissesByCase, there: MissesByCase) -> Iterator[ChangedCase]:
        for name, misses in here.items():
            if name in new.cases and (
                checks := [c for c in misses if c not in there.get(name, ())]
            ):
                texts = text(old, before, name), text(new, after, name)
                yield ChangedCase(name, checks, mask(misses[checks[0]].reason), *texts)

    return OutputChanges(
        [(name, rate, rates_after[name]) for name, rate in rates_before.items()],
        sum(
            name in old.cases and old.cases[name].output != case.output
            for name, case in new.cases.items()
        ),
        list(changed_cases(after, before)),
        list(changed_cases(before, after)),
    )


def _run(engine: Engine, cases: Iterable[Case]) -> tuple[dict[str, str], MissesByCase]:
    totals, passes, misses = Counter[str](), Counter[str](), {}
    for case, (applied, found) in engine.results_for(cases):
        totals.update(e.check.id for e in applied)
        passes.update(e.check.id for e in applied if e not in found)
        if found:
            misses[case.id] = {e.check.id: miss for e, miss in found.items()}
    return {
        name: f"{passes[name]:,} of {totals[name]:,} ({pass_rate(passes[name], totals[name])})"
        if totals[name]
        else "no cases"
        for name in (e.check.id for e in engine.evaluators)
    }, misses
