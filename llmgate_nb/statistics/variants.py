"""A study's cases, split by a column such as `variant` or `model`, and paired by input."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from ..cases.case import Case, RowNumber, sample_of
from ..cases.variants import VARIANT, recorded_id, variant_of
from ..common.errors import LlmgateError, count, nearest, some
from ..common.jsontext import as_text, fingerprint

MODEL = "model"
ByInput = dict[str, list[Case]]


class Variants:
    """`cases[variant][input]` lists the outputs of one variant for one input.

    `shared` names the inputs that more than half of the variants have.
    """

    def __init__(self, cases: Sequence[Case], by: str) -> None:
        self.by = by
        self.cases: dict[str, ByInput] = {}
        values = _values(cases, by)
        for case, value, name in zip(cases, values, _input_names(cases), strict=True):
            self.cases.setdefault(value, {}).setdefault(name, []).append(case)
        if len(self.cases) < 2:
            raise LlmgateError(
                f"every case has the `{by}` {values[0]}, so there is nothing to compare; "
                "load the recordings of two or more"
            )
        holders = Counter(name for inputs in self.cases.values() for name in inputs)
        self.inputs = list(holders)
        self.shared = [name for name in holders if 2 * holders[name] > len(self.cases)]
        if not self.shared:
            raise LlmgateError(
                f"the values of `{by}` share no input, so there is nothing to pair; "
                "give the outputs of each input the same `group` or `input`"
            )
        self.dropped = sum(self._even_out(name) for name in self.inputs)

    def _even_out(self, name: str) -> int:
        """Of a group with several inputs, keep those that all have. Returns the cases dropped.

        Where no input is common to all, as when `input` holds each variant's own prompt, the group decides.
        """
        holders = [inputs for inputs in self.cases.values() if name in inputs]
        if all(len(inputs[name]) == 1 for inputs in holders):
            return 0
        asked = ({fingerprint(case.input) for case in inputs[name]} for inputs in holders)
        common, dropped = set.intersection(*asked), 0
        for inputs in holders if common else ():
            kept = [case for case in inputs[name] if fingerprint(case.input) in common]
            dropped += len(inputs[name]) - len(kept)
            inputs[name] = kept
        return dropped

    def outputs(self, variant: str) -> list[Case]:
        """Those for the shared inputs."""
        return [case for name in self.shared for case in self.cases[variant].get(name, ())]

    def all_of(self, variant: str) -> list[Case]:
        return [case for cases in self.cases[variant].values() for case in cases]

    def all_cases(self) -> list[Case]:
        return [case for variant in self.cases for case in self.all_of(variant)]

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


def variants_in(cases: Sequence[Case]) -> Variants | None:
    """By `variant` or else by `model`, if the cases have several that answer the same inputs."""
    for by in (VARIANT, MODEL):
        try:
            return Variants(cases, by)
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


def _input_names(cases: Sequence[Case]) -> list[str]:
    """A `group`, or else what was asked."""
    # The app may find its own passages. Where the passages are what it is asked about, they repeat.
    passages = Counter(fingerprint([case.input, case.contexts]) for case in cases if not case.group)
    passages_are_given = all(times > 1 for times in passages.values())

    def name(case: Case) -> str:
        if case.group:
            return case.group
        if recorded_id(case) != case.id:  # The same id on another input is another case.
            return f"{sample_of(case) or recorded_id(case)} {fingerprint(case.input)}"
        if case.input is not None:
            return fingerprint([case.input, case.contexts if passages_are_given else []])
        if case.contexts:
            return fingerprint(case.contexts)
        return f"row {case.id}" if isinstance(case.id, RowNumber) else case.id

    return [name(case) for case in cases]
