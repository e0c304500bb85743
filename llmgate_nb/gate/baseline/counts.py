"""How many samples of each input pass a check."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

from ...cases.case import ROLES, Case
from ...cases.inputs import input_name
from ...cases.references import column_of
from ...checks.base import Check, named_columns, substance
from ...checks.evaluate import Miss
from ...checks.python import Python, check_function
from ...common import modules
from ...common.errors import LlmgateError
from ...common.jsontext import fingerprint
from ...recording.imports import loaded_module_hash
from ..check_result import Failure
from ..scope import when_cell
from .exact import Passes

_HASH_LENGTH = 12


class InputRecord(NamedTuple):
    passes: Passes
    hash: str  # Of what the input asks and expects.


class CheckRecord(NamedTuple):
    """One check's part of a baseline."""

    hash: str  # Of what the check asks.
    inputs: Mapping[str, InputRecord]


def question_columns(check: Check) -> list[str]:
    """The columns that make an input what it is. The app may fill the others anew each time."""
    columns = ["input", "expected"]
    for key, column in named_columns(check):
        name = column.casefold()
        role = ROLES.get(name.partition(".")[0])
        is_apps = role is not None and role.set_by != "inputs"
        if key == "value_from" and not is_apps and name not in columns:
            columns.append(name)
    return columns


def _check_hashes(check: Check) -> list[str]:
    """The one that is stored, and then any other that a baseline may hold for the same check."""
    keys = substance(check, leave=("baseline", "min_cases"))
    if isinstance(check, Python):
        check_function(check)  # So that its module is loaded.
        if found := loaded_module_hash(modules.split(check.value)[0]):
            return [fingerprint([keys, code])[:_HASH_LENGTH] for code in found]
    return [keys[:_HASH_LENGTH]]


def require_steady_scope(check: Check, cases: Iterable[Case]) -> None:
    """Inputs would come and go by chance, if `when` named a column that the app fills."""
    cells: dict[str, list[str | None]] = {}
    for case in cases if check.when else ():
        if case.output is not None and case.input is not None:
            own = [when_cell(case, column) for column in check.when or ()]
            if cells.setdefault(fingerprint([input_name(case), case.input]), own) != own:
                raise LlmgateError(
                    f"check `{check.id}`: its `when` column differs between samples of input "
                    f"{input_name(case)}, so a baseline would trip by chance; name a column of "
                    "the inputs, or use a floor"
                )


class InputCounts:
    """Like the gate's other sums, these do not depend on the cases' order."""

    def __init__(self, check: Check) -> None:
        self._check, self.hashes = check, _check_hashes(check)
        self.columns = question_columns(check)
        self._samples: Counter[str] = Counter()
        self._failed: Counter[str] = Counter()
        self._questions: defaultdict[str, set[str]] = defaultdict(set)
        self._groups: dict[str, str] = {}  # Of the inputs whose `group` has another name.
        self.first_failures: dict[str, Failure] = {}

    def add(self, case: Case, miss: Miss | None) -> None:
        name = input_name(case)
        if case.group and case.group != name:
            self._groups[name] = case.group
        self._samples[name] += 1
        cells = [case.get(column_of(case, column)) for column in self.columns]
        self._questions[name].add(fingerprint(cells))
        if miss:
            self._failed[name] += 1
            self._keep_first(name, Failure(str(case.id), miss.reason))

    def merge(self, other: Self, names: Mapping[str, str] = {}) -> None:
        """`names` puts some of the other's inputs under another name."""
        self._groups |= other._groups
        for own, samples in other._samples.items():
            name = names.get(own, own)
            self._samples[name] += samples
            self._failed[name] += other._failed[own]
            self._questions[name] |= other._questions[own]
            if failure := other.first_failures.get(own):
                self._keep_first(name, failure)

    def as_in(self, stored: CheckRecord | None) -> "InputCounts":
        """A stored baseline may count a whole `group` as one input. That keeps its meaning."""
        known = stored.inputs if stored else {}
        groups = {n: g for n, g in self._groups.items() if g in known and n not in known}
        if not groups:
            return self
        regrouped = InputCounts(self._check)
        regrouped.merge(self, groups)
        return regrouped

    def _keep_first(self, name: str, failure: Failure) -> None:
        self.first_failures[name] = min(failure, self.first_failures.get(name, failure))

    def record(self) -> CheckRecord:
        inputs = {
            str(name): InputRecord(
                Passes(samples - self._failed[name], samples),
                fingerprint(sorted(self._questions[name]))[:_HASH_LENGTH],
            )
            for name, samples in sorted(self._samples.items())
        }
        return CheckRecord(self.hashes[0], inputs)
