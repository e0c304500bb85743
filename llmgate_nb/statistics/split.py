"""A study's cases, split by a column such as `variant` or `model`, and paired by input."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ..cases.case import Case
from ..cases.inputs import asked_by_all, by_input
from ..cases.variants import VARIANT, variant_of
from ..common.errors import LlmgateError, count, nearest, some
from ..common.jsontext import as_text
from .measures import Measure
from .paired import InputScore

MODEL = "model"
_FEWEST_INPUTS = 10
Scores = Mapping[str, InputScore]  # By input.


class Split:
    """The cases with one value in the column are a side. `cases[side][input]` lists its outputs.

    `shared` names the inputs that more than half of the sides have.
    """

    def __init__(self, cases: Sequence[Case], by: str) -> None:
        self.by = by
        sides = defaultdict(list)
        for case, value in zip(cases, _values(cases, by), strict=True):
            sides[value].append(case)
        if len(sides) < 2:
            raise LlmgateError(
                f"every case has the `{by}` {some(sides)}, so there is nothing to compare; "
                "load the recordings of two or more"
            )
        self.cases = dict(zip(sides, by_input(*sides.values()), strict=True))
        holders = Counter(name for inputs in self.cases.values() for name in inputs)
        self.inputs = list(holders)
        self.shared = [name for name in holders if 2 * holders[name] > len(self.cases)]
        if not self.shared:
            raise LlmgateError(
                f"the values of `{by}` share no input, so there is nothing to pair; "
                "give the outputs of each input the same `group` or `input`"
            )
        for name in self.inputs:
            self._even_out(name)
        self.dropped = len(cases) - len(self.all_cases())

    def _even_out(self, name: str) -> None:
        """Of a group with several questions, keep those that all have.

        Where none is common to all, as when `input` holds each side's own prompt, the group decides.
        """
        holders = [inputs for inputs in self.cases.values() if name in inputs]
        if any(len(inputs[name]) > 1 for inputs in holders):
            common = asked_by_all([inputs[name] for inputs in holders], lambda case: case.input)
            for inputs, kept in zip(holders, common, strict=True):
                inputs[name] = kept or inputs[name]

    def scores(self, measure: Measure, inputs: Iterable[str]) -> dict[str, Scores]:
        """By side, all on the same inputs. One that is measured on no side says nothing, and is left out."""

        def was_measured(name: str) -> bool:
            cases = [case for outputs in self.cases.values() for case in outputs.get(name, ())]
            return bool(measure.covered(cases)) or all(case.output is None for case in cases)

        measured = list(filter(was_measured, inputs))
        return {
            side: {name: measure.on_input(outputs.get(name, ())) for name in measured}
            for side, outputs in self.cases.items()
        }

    def outputs(self, side: str) -> list[Case]:
        """Those for the shared inputs."""
        return [case for name in self.shared for case in self.cases[side].get(name, ())]

    def all_of(self, side: str) -> list[Case]:
        return [case for cases in self.cases[side].values() for case in cases]

    def all_cases(self) -> list[Case]:
        return [case for side in self.cases for case in self.all_of(side)]

    def remarks(self) -> list[str]:
        remarks = []
        if unshared := len(self.inputs) - len(self.shared):
            lacking = [name for name in self.cases if len(self.cases[name]) < len(self.inputs)]
            remarks.append(
                f"Left out for all: {count(unshared, 'input')} that half of them or more lack. "
                f"Inputs are missing from {some(lacking)}."
            )
        if self.dropped:
            remarks.append(
                f"Left out: {count(self.dropped, 'case')} whose input the others lack in that group."
            )
        return remarks


def are_enough(measured: int, inputs: int) -> bool:
    """Whether so many measured inputs may speak for all of them."""
    return measured >= min(_FEWEST_INPUTS, inputs / 2)


def usual_split(cases: Sequence[Case]) -> Split | None:
    """By `variant` or else by `model`, if the cases have several that answer the same inputs."""
    for by in (VARIANT, MODEL):
        try:
            return Split(cases, by)
        except LlmgateError:
            continue
    return None


def _values(cases: Sequence[Case], by: str) -> list[str]:
    cells = [case.get(by) for case in cases]
    values = ["" if cell is None else as_text(cell).strip() for cell in cells]
    if not any(values):
        columns = {name for case in cases for name in case.extra}
        advice = nearest(str(by), columns) if columns else "add one that names each case's variant"
        raise LlmgateError(f"no case has a `{by}` column; {advice}")
    # A crash has no `model`, as no model replied. It must still count against its variant's.
    used: Mapping[str | None, set[str]] = defaultdict(set)
    for case, value in zip(cases, values, strict=True):
        if value and variant_of(case):
            used[variant_of(case)].add(value)
    for n, case in enumerate(cases):
        if not values[n] and len(used[variant_of(case)]) == 1:
            [values[n]] = used[variant_of(case)]
    if lacking := [case.id for case, value in zip(cases, values, strict=True) if not value]:
        raise LlmgateError(
            f"`{by}` is empty in {count(len(lacking), 'case')} ({some(lacking)}), and leaving "
            "those out could hide failures; fill it in, or compare by another column"
        )
    return values
