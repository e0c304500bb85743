"""What a change to a baseline now excuses."""

from collections.abc import Iterator

from ..common.errors import count, some
from ..gate.baseline.compare import drops, p_words, shared_inputs
from ..gate.baseline.counts import CheckRecord
from ..gate.baseline.exact import p_value
from .strictness import Change


def baseline_changes(old: CheckRecord | None, new: CheckRecord) -> Iterator[Change]:
    pairs = shared_inputs(old, new) if old else {}
    if worse := drops(pairs):
        yield Change(
            True,
            f"its baseline now excuses more failures on {count(len(worse), 'input')} "
            f"({p_words(p_value(pairs.values()))}): {some(map(str, worse), 20)}",
        )
    added = {name: new.inputs[name].passes for name in sorted(new.inputs.keys() - pairs.keys())}
    if failing := [f"{name} (passes {p})" for name, p in added.items() if p.passed < p.samples]:
        inputs = count(len(failing), "new or edited input" if old else "input")
        yield Change(True, f"its baseline excuses failures on {inputs}: {some(failing, 20)}")
    if passing := len(added) - len(failing):
        yield Change(False, f"its baseline takes in {count(passing, 'input')} with no failure")
    if fewer := [name for name, (was, now) in pairs.items() if now.samples < was.samples]:
        yield Change(True, f"its baseline has fewer samples, so detects less, of {some(fewer)}")
    if more := [name for name, (was, now) in pairs.items() if now.samples > was.samples]:
        yield Change(False, f"its baseline has more samples of {some(more)}")
    if better := drops({name: (now, was) for name, (was, now) in pairs.items()}):
        names = some(sorted(drop.input for drop in better))
        yield Change(False, f"its baseline asks more of {count(len(better), 'input')}: {names}")
    if old and (gone := sorted(old.inputs.keys() - new.inputs.keys())):
        yield Change(True, f"its baseline no longer has {count(len(gone), 'input')}: {some(gone)}")
