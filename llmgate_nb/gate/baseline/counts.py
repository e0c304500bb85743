"""How many samples of each input pass a check."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

from ...cases.case import ROLES, Case
from ...cases.inputs import input_name
from ...cases.references import column_of
from ...checks.base import Check, check_hash, named_columns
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
    keys = check_hash(check, leave=("baseline", "min_cases"))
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


class _Names(NamedTuple):
    """Of an input. A stored baseline may list it by `group`, or by id, and that keeps its meaning."""

    own: str
    stored: str

    def within(self, record: CheckRecord | None) -> str:
        if record and self.own not in record.inputs and self.stored in record.inputs:
            return self.stored
        return self.own


class InputCounts:
    """Like the gate's other sums, these do not depend on the cases' order."""

    def __init__(self, check: Check) -> None:
        self.hashes = _check_hashes(check)
        self.columns = question_columns(check)
        self._samples: Counter[_Names] = Counter()
        self._failed: Counter[_Names] = Counter()
        self._questions: defaultdict[_Names, set[str]] = defaultdict(set)
        self._first_failures: dict[_Names, Failure] = {}

    def add(self, case: Case, miss: Miss | None) -> None:
        names = _Names(input_name(case), case.group or case.id)
        self._samples[names] += 1
        cells = [case.get(column_of(case, column)) for column in self.columns]
        self._questions[names].add(fingerprint(cells))
        if miss:
            self._failed[names] += 1
            self._keep_first(names, Failure(str(case.id), miss.reason))

    def merge(self, other: Self) -> None:
        self._samples.update(other._samples)
        self._failed.update(other._failed)
        for names, questions in other._questions.items():
            self._questions[names] |= questions
        for names, failure in other._first_failures.items():
            self._keep_first(names, failure)

    def _keep_first(self, names: _Names, failure: Failure) -> None:
        self._first_failures[names] = min(failure, self._first_failures.get(names, failure))

    def first_failures(self, named_as: CheckRecord | None) -> dict[str, Failure]:
        last_first = sorted(self._first_failures.items(), key=lambda item: item[1], reverse=True)
        return {names.within(named_as): failure for names, failure in last_first}

    def record(self, named_as: CheckRecord | None = None) -> CheckRecord:
        parts = defaultdict(list)
        for names in self._samples:
            parts[str(names.within(named_as))].append(names)
        inputs = {}
        for name, own in sorted(parts.items()):
            samples, failed = (sum(n[part] for part in own) for n in (self._samples, self._failed))
            questions = sorted({question for part in own for question in self._questions[part]})
            hashed = fingerprint(questions)[:_HASH_LENGTH]
            inputs[name] = InputRecord(Passes(samples - failed, samples), hashed)
        return CheckRecord(self.hashes[0], inputs)
