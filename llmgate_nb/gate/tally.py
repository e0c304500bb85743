"""One check's running counts, and the status that they add up to."""

import shlex
from bisect import insort
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import Self

from msgspec.structs import replace

from ..cases.case import Case, RowNumber
from ..checks.base import Check
from ..checks.evaluate import Miss
from ..checks.known_failures import Known, covering, read_known
from ..common.errors import count, some
from ..common.jsontext import show
from .check_result import CheckResult, Failure, Status
from .results import Column
from .scope import cell_text, unusable, when_cell, when_values

LISTED_FAILURES = 100


class Tally:
    """For a check that is strict, or has a floor or known failures."""

    def __init__(self, check: Check) -> None:
        self.check = check
        self.applied = 0
        self.warnings: set[str] = set()
        self.demands: set[bool] = set()
        # See regressions.py. `accept` is the command that allows them.
        self.regressions: list[Failure] = []
        self.accept = ""
        self._failed = self._errors = self._known = 0
        self._failures: list[Failure] = []
        self._crashes: list[str] = []
        self._crashed = 0
        self._first_error: Failure | None = None
        self._excusable = set(read_known(check.known_failures))
        self._listed_cases = 0
        self._listed_as: tuple[set[str], set[str]] = set(), set()  # An id alone; a group alone.
        self._listed_failing: dict[Known, bool] = {}
        self._unmatched = {
            (column, v) for column, values in when_values(check).items() for v in values
        }
        self._class_sizes: Counter[str] = Counter()
        self._class_failures: Counter[str] = Counter()
        # Most checks learn nothing from a pass but that there was one.
        self.watches_passes = bool(check.when or check.per or check.known_failures)

    def add_column(self, cases: Sequence[Case], column: Column) -> list[tuple[int, Failure]]:
        """Returns each new failure, with the position of its case."""
        self.warnings |= column.warnings
        self.demands |= column.demands
        watched = column.applied if self.watches_passes else column.misses
        self.applied += len(column.applied) - len(watched)
        return [(n, found) for n in watched if (found := self.add(cases[n], column.misses.get(n)))]

    def add(self, case: Case, miss: Miss | None) -> Failure | None:
        """Count a case. Returns its failure, unless it passed or is a known one."""
        check = self.check
        self.applied += 1
        if self._unmatched:
            self._unmatched -= {(column, when_cell(case, column)) for column in check.when or ()}
        if check.per:
            name = cell_text(case, check.per)
            if name is not None:
                self._class_sizes[name] += 1
                self._class_failures[name] += miss is not None
            elif case.output is not None:
                miss = unusable(check.per, "per")
        listed = self._excusable & covering(case) if self._excusable else set()
        if isinstance(case.id, RowNumber) and any(known.name == case.id for known in listed):
            miss = Miss(
                "error", "`known_failures` names a row number, which moves; give the cases an `id`"
            )
        self._listed_cases += bool(listed)
        for known in listed:
            if known.kind == "name" and case.id != case.group:
                self._listed_as[known.name == case.group].add(known.name)
            self._listed_failing[known] = self._listed_failing.get(known, False) or miss is not None
        return self._count(str(case.id), miss, bool(listed)) if miss else None

    @property
    def risk_shares(self) -> int:
        """The number of ways in which chance can turn it red. Each class has a floor of its own."""
        return max(len(self._class_sizes), 1) if self.check.min_pass_rate < 1 else 0

    def may_list(self, case: Case, miss: Miss) -> bool:
        """Whether the verdict could still come to hold this miss's reason."""
        has_room = len(self._failures) < LISTED_FAILURES
        return has_room or miss.kind == "error" or case.id <= self._failures[-1].case

    def _count(self, case: str, miss: Miss, listed: bool) -> Failure | None:
        if miss.kind == "error":
            self._errors += 1
            self._first_error = min(filter(None, (self._first_error, Failure(case, miss.reason))))
            failure = Failure(case, f"error: {miss.reason}")
        else:
            self._failed += 1
            if miss.kind == "crash":
                self._crashed += 1
                self._crashes = sorted([*self._crashes, case])[:3]
            elif listed:
                self._known += 1
                return None
            failure = Failure(case, miss.reason)
        insort(self._failures, failure)
        del self._failures[LISTED_FAILURES:]
        return failure

    def merge(self, other: Self) -> None:
        for name in ("applied", "_failed", "_errors", "_known", "_crashed", "_listed_cases"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self._failures = sorted(self._failures + other._failures)[:LISTED_FAILURES]
        self._crashes = sorted(self._crashes + other._crashes)[:3]
        self._first_error = min(filter(None, (self._first_error, other._first_error)), default=None)
        for mine, theirs in zip(self._listed_as, other._listed_as, strict=True):
            mine.update(theirs)
        for known, failing in other._listed_failing.items():
            self._listed_failing[known] = self._listed_failing.get(known, False) or failing
        self.warnings |= other.warnings
        self.demands |= other.demands
        self._unmatched &= other._unmatched
        self._class_sizes.update(other._class_sizes)
        self._class_failures.update(other._class_failures)

    def error(self) -> str | None:
        """Why the check has no answer, if it has none."""
        if self._first_error:
            return f"case {self._first_error.case}: {self._first_error.reason}"
        if self._unmatched:
            values = some(f"{column} = {show(value)}" for column, value in sorted(self._unmatched))
            return f"`when` matches no case with {values}"
        if self.applied < self.check.min_cases:
            return f"it applies to {count(self.applied, 'case')}, fewer than its min_cases of {self.check.min_cases:,}"
        if both := sorted(set.intersection(*self._listed_as)):
            return (
                f"`known_failures` lists {some(both)}, which is both a case and another's group; "
                f"write `{{case: {both[0]}}}`, or rename one"
            )
        if self._listed_cases == self.applied:
            return "`known_failures` lists every case that it applies to, so it checks nothing"
        return None

    def outdated(self) -> str | None:
        """Why the check has no answer until `accept` is run, although nothing is wrong with it."""
        return None

    def result(self) -> CheckResult:
        result = self._counted()
        if not self.regressions or self.error():
            return result
        broken = {failure.case for failure in self.regressions}
        others = [failure for failure in result.failures if failure.case not in broken]
        failures = [*self.regressions, *others][:LISTED_FAILURES]
        remarks = [
            f"{count(len(broken), 'case')} passed on the very same replies before, so the code broke "
            f"{'it' if len(broken) == 1 else 'them'}, and not chance: {some(sorted(broken))}",
            f"if that is intended, record, and then run: {self.accept} --check {shlex.quote(self.check.id)}",
        ]
        return replace(
            result,
            status="fail",
            failures=failures,
            unlisted=max(result.problems, len(broken) + len(others)) - len(failures),
            remarks=remarks + result.remarks,
        )

    def _counted(self) -> CheckResult:
        check = self.check
        floor = Fraction(repr(check.min_pass_rate))
        low_classes = [
            f"{check.per} = {show(name)} passed {size - self._class_failures[name]:,} of {size:,}"
            for name, size in sorted(self._class_sizes.items())
            if floor < 1 and size - self._class_failures[name] < floor * size
        ]
        too_many = self.applied - (self._failed - self._known) < floor * self.applied
        status: Status = "fail" if self._crashed or low_classes or too_many else "pass"
        mended = sorted(known.name for known, fails in self._listed_failing.items() if not fails)
        remarks = [f"below the floor: {some(low_classes)}"] if low_classes else []
        if self._crashed and (floor < 1 or self._excusable):
            remarks.append(
                f"nothing excuses {count(self._crashed, 'case')} with no output, such as {some(self._crashes)}"
            )
        if mended:
            remarks.append(
                f"these now pass, and `accept` will remove them from known_failures: {some(mended)}"
            )
        if absent := sorted(self._excusable - set(self._listed_failing)):
            remarks.append(f"in known_failures but not among its cases: {some(map(str, absent))}")
        remarks += [f"its value {warning}" for warning in sorted(self.warnings)[:3]]
        return CheckResult(
            id=check.id,
            status="error" if self.error() or self.outdated() else status,
            passed=self.applied - self._failed - self._errors,
            failed=self._failed,
            errors=self._errors,
            known=self._known,
            mended=mended,
            failures=self._failures,
            unlisted=self._failed - self._known + self._errors - len(self._failures),
            rule=self._rule(),
            remarks=remarks,
        )

    def _rule(self) -> str:
        check = self.check
        if check.known_failures:
            return f"all but {self._known:,} known"
        if check.min_pass_rate < 1:
            return f"{check.min_pass_rate * 100:.10g}%" + (f" per {check.per}" if check.per else "")
        return "all"
