"""How many samples of each input pass a check."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple, Self

from ...cases.case import ROLES, Case
from ...cases.references import column_of
from ...checks.base import Check, named_columns, substance
from ...checks.evaluate import Miss
from ...common.jsontext import fingerprint
from ..check_result import Failure
from .exact import Passes

_HASH_LENGTH = 12


class InputRecord(NamedTuple):
    passes: Passes
    hash: str  # Of what the input asks and expects.


class CheckRecord(NamedTuple):
    """One check's part of a baseline."""

    hash: str  # Of what the check asks.
    inputs: Mapping[str, InputRecord]


def input_name(case: Case) -> str:
    return case.group or case.id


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


class InputCounts:
    """Like the gate's other sums, these do not depend on the cases' order."""

    def __init__(self, check: Check) -> None:
        self._hash = substance(check, leave=("baseline", "min_cases"))[:_HASH_LENGTH]
        self.columns = question_columns(check)
        self._samples: Counter[str] = Counter()
        self._failed: Counter[str] = Counter()
        self._questions: defaultdict[str, set[str]] = defaultdict(set)
        self.first_failures: dict[str, Failure] = {}

    def add(self, case: Case, miss: Miss | None) -> None:
        name = input_name(case)
        self._samples[name] += 1
        cells = [case.get(column_of(case, column)) for column in self.columns]
        self._questions[name].add(fingerprint(cells))
        if miss:
            self._failed[name] += 1
            self._keep_first(name, Failure(str(case.id), miss.reason))

    def merge(self, other: Self) -> None:
        self._samples.update(other._samples)
        self._failed.update(other._failed)
        for name, questions in other._questions.items():
            self._questions[name] |= questions
        for name, failure in other.first_failures.items():
            self._keep_first(name, failure)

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
        return CheckRecord(self._hash, inputs)
