"""One check's counts against its baseline: which inputs got worse, and whether chance explains it."""

import shlex
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from ...common.errors import count, some
from ..check_result import Failure
from .counts import CheckRecord, InputCounts
from .exact import Pair, Passes, can_fail, p_value
from .file import Baseline

_SMALLEST_SHOWN = 1e-6


class Drop(NamedTuple):
    input: str
    old: Passes
    new: Passes

    @property
    def size(self) -> Fraction:
        return Fraction(*self.old) - Fraction(*self.new)

    def __str__(self) -> str:
        return f"{self.input} ({self.old}, now {self.new})"


def shared_inputs(old: CheckRecord, new: CheckRecord) -> dict[str, Pair]:
    """Those that are on both sides, and not edited."""
    return {
        name: (old.inputs[name].passes, now.passes)
        for name, now in new.inputs.items()
        if name in old.inputs and old.inputs[name].hash == now.hash
    }


def drops(pairs: dict[str, Pair]) -> list[Drop]:
    """The inputs that got worse, the worst first."""
    changed = (Drop(name, old, new) for name, (old, new) in pairs.items() if old != new)
    return sorted((d for d in changed if d.size > 0), key=lambda d: (-d.size, d.input))


def p_words(p: float) -> str:
    if p < _SMALLEST_SHOWN:
        return f"p < {_SMALLEST_SHOWN:f}"
    decimals = 7 if p < 0.001 else 4
    return f"p = {p:.{decimals}f}".rstrip("0").rstrip(".")


class Comparison:
    """`risk` is how often this check may go red on an unchanged app."""

    def __init__(self, check: str, counts: InputCounts, baseline: Baseline, risk: float) -> None:
        self._counts, self._baseline, self._risk = counts, baseline, risk
        self._check, self._old = check, baseline.checks.get(check)
        # A check that was renamed or edited is compared too, so that `accept` hides no regression.
        renamed = (record for record in baseline.checks.values() if record.hash in counts.hashes)
        old = self._old or next(renamed, None)
        self._new, self._first_failures = counts.record(old), counts.first_failures(old)
        self._pairs: dict[str, Pair] = shared_inputs(old, self._new) if old else {}
        self.drops = drops(self._pairs)
        self._p = p_value(self._pairs.values())
        self.is_worse = self._p <= risk

    def outdated(self) -> str | None:
        """Why the baseline must be taken again, if it must."""
        name = self._baseline.name
        if self._old is None:
            state = "has no counts for it" if self._baseline.checks else "is missing or empty"
            return f"{name} {state}"
        if self._old.hash not in self._counts.hashes:
            return f"it was edited after its counts in {name} were taken"
        if changes := list(self._changed_inputs(self._old)):
            return f"its inputs are not those in {name} ({'; '.join(changes)})"
        return None

    def error(self) -> str | None:
        """Why a baseline that is up to date gives no answer, if it gives none."""
        if self.outdated() or can_fail(list(self._pairs.values()), self._risk):
            return None
        passing = sum(old.passed > 0 for old, _ in self._pairs.values())
        return (
            f"only {count(passing, 'input')} ever passed in its baseline, too few for it to fail "
            "even if every output did; add inputs or samples, or use `known_failures`"
        )

    def _changed_inputs(self, old: CheckRecord) -> Iterator[str]:
        before, now = old.inputs.keys(), self._new.inputs.keys()
        columns = " or ".join(f"`{column}`" for column in self._counts.columns)
        for what, names in (
            ("new", now - before),
            ("gone", before - now),
            (f"{columns} edited", (before & now) - self._pairs.keys()),
        ):
            if names:
                yield f"{what}: {some(sorted(names))}"

    def failures(self) -> Iterator[Failure]:
        """For each input that got worse, its counts and its first failing case."""
        for name, old, new in self.drops:
            first = self._first_failures[name]
            subject = "it" if name == first.case else f"input {name}"
            yield Failure(first.case, f"{subject} passed {old}, now {new}: {first.reason}")

    def remarks(self) -> list[str]:
        if not self.drops:
            return []
        worse = f"{count(len(self.drops), 'input')} got worse"
        odds = f"{p_words(self._p)}; the limit is {self._risk:.2g}"
        if self.is_worse:
            return [
                f"{worse}, more than chance explains ({odds})",
                f"if that is intended, run: {self._baseline.accept} --check {shlex.quote(self._check)}",
            ]
        return [f"{worse}, which chance can explain ({odds}): {some(map(str, self.drops), 3)}"]


class BaselineChange(NamedTuple):
    weaker: bool
    words: str


def baseline_changes(old: CheckRecord | None, new: CheckRecord) -> Iterator[BaselineChange]:
    pairs = shared_inputs(old, new) if old else {}
    if worse := drops(pairs):
        yield BaselineChange(
            True,
            f"its baseline now excuses more failures on {count(len(worse), 'input')} "
            f"({p_words(p_value(pairs.values()))}): {some(map(str, worse), 20)}",
        )
    added = {name: new.inputs[name].passes for name in sorted(new.inputs.keys() - pairs.keys())}
    if failing := [f"{name} (passes {p})" for name, p in added.items() if p.passed < p.samples]:
        inputs = count(len(failing), "new or edited input" if old else "input")
        yield BaselineChange(
            True, f"its baseline excuses failures on {inputs}: {some(failing, 20)}"
        )
    if passing := len(added) - len(failing):
        yield BaselineChange(False, f"its baseline adds {count(passing, 'input')} with no failure")
    if fewer := [name for name, (was, now) in pairs.items() if now.samples < was.samples]:
        yield BaselineChange(
            True, f"its baseline has fewer samples, so detects less, of {some(fewer)}"
        )
    if more := [name for name, (was, now) in pairs.items() if now.samples > was.samples]:
        yield BaselineChange(False, f"its baseline has more samples of {some(more)}")
    if better := drops({name: (now, was) for name, (was, now) in pairs.items()}):
        names = some(sorted(drop.input for drop in better))
        yield BaselineChange(
            False, f"its baseline asks more of {count(len(better), 'input')}: {names}"
        )
    if old and (gone := sorted(old.inputs.keys() - new.inputs.keys())):
        yield BaselineChange(
            True, f"its baseline no longer has {count(len(gone), 'input')}: {some(gone)}"
        )
