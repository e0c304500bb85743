"""The running counts of a check with `baseline: true`."""

from typing import Self

from msgspec.structs import replace

from ...cases.case import Case, RowNumber
from ...cases.inputs import input_name
from ...checks.base import Check
from ...checks.evaluate import Miss
from ...common.errors import count, some
from ..check_result import CheckResult, Failure
from ..tally import LISTED_FAILURES, Tally
from .compare import Comparison
from .counts import InputCounts
from .file import Baseline


class BaselineTally(Tally):
    """It has no answer until `compare` is called."""

    def __init__(self, check: Check) -> None:
        super().__init__(check)
        self.watches_passes = True
        self.inputs = InputCounts(check)
        self._comparison: Comparison | None = None

    def add(self, case: Case, miss: Miss | None) -> Failure | None:
        """Returns only a crash or an error. Whether a failure matters is known at the end."""
        if isinstance(input_name(case), RowNumber):
            miss = Miss("error", "a baseline names its inputs; give the cases an `id` or a `group`")
        self.inputs.add(case, miss)
        return super().add(case, miss)

    def _count(self, case: str, miss: Miss, listed: bool) -> Failure | None:
        return super()._count(case, miss, listed=True)

    @property
    def risk_shares(self) -> int:
        return 1

    def may_list(self, case: Case, miss: Miss) -> bool:
        return True

    def merge(self, other: Self) -> None:
        super().merge(other)
        self.inputs.merge(other.inputs)

    def compare(self, baseline: Baseline, risk: float) -> list[Failure]:
        """Returns a failure for each input that got worse."""
        self._comparison = Comparison(self.check.id, self.inputs, baseline, risk)
        return self._worse()

    def _worse(self) -> list[Failure]:
        # A crash is red whatever the baseline says, and is listed already.
        if self._comparison is None or self._crashed or self._errors:
            return []
        return list(self._comparison.failures())

    def error(self) -> str | None:
        if problem := super().error():
            return problem
        if self._comparison is None:
            return "it has not been compared with its baseline"
        return None if self._crashed else self._comparison.error()

    def outdated(self) -> str | None:
        return self._comparison.outdated() if self._comparison and not self._crashed else None

    @property
    def is_worse(self) -> bool:
        """Whether the inputs pass less often than in the baseline, beyond chance."""
        return bool(self._comparison and self._comparison.is_worse and self._worse())

    def _counted(self) -> CheckResult:
        result, worse = super()._counted(), self._worse()
        if self._crashed:
            cases = count(self._crashed, "case")
            remark = f"nothing excuses {cases} with no output, such as {some(self._crashes)}"
            return replace(result, remarks=[remark, *result.remarks])
        if not (self._comparison and worse):
            return result
        is_red = self.is_worse and not self.error()
        # Where the code is to blame, chance explains nothing.
        remarks = self._comparison.remarks() if self.is_worse or not self.regressions else []
        return replace(
            result,
            status="fail" if is_red else result.status,
            known=result.known - sum(d.new.samples - d.new.passed for d in self._comparison.drops),
            failures=worse[:LISTED_FAILURES],
            unlisted=len(worse[LISTED_FAILURES:]),
            remarks=remarks + result.remarks,
        )

    def _rule(self) -> str:
        return "as in the baseline"


def tally_for(check: Check) -> Tally:
    return BaselineTally(check) if check.baseline else Tally(check)
