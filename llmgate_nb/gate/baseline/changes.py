"""What a change to a baseline now excuses."""

from collections.abc import Iterator
from typing import NamedTuple

from ...common.errors import count, some
from .compare import drops, p_words, shared_inputs
from .counts import CheckRecord
from .exact import p_value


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
