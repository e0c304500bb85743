"""How each case does on each check."""

from collections.abc import Iterable, Sequence

from ..cases.case import Case
from ..checks.arguments import with_file_read
from ..checks.base import Check
from ..common.errors import LlmgateError
from ..gate.results import Outcome as Outcome
from ..gate.results import require_distinct_ids, run_checks
from ..judges.base import NamedJudge


def outcomes(checks: Sequence[Check], cases: Sequence[Case]) -> dict[str, list[Outcome]]:
    return dict(run_checks(checks, cases))


def refuse_errors(check_id: str, applied: Iterable[Outcome]) -> None:
    """A check that could not run says nothing about the app, so no figure may count it."""
    for case, miss in applied:
        if miss and miss.kind == "error":
            raise LlmgateError(f"check `{check_id}`: case {case.id}: {miss.reason}")


def only_checks(offered: Iterable[Check]) -> list[Check]:
    checks: list[object] = list(offered) if isinstance(offered, Iterable) else [offered]
    for check in checks:
        if isinstance(check, NamedJudge):
            raise LlmgateError(
                f"`{check.id}` is a judge, and no judge gates, however stable. Run it with study.judge(…), "
                "and it goes into the advisory file; gate on lg.checks that catch what it objects to"
            )
        if not isinstance(check, Check):
            raise LlmgateError(f"{check!r} is not a check; make one from a class in lg.checks")
    only = [check for check in checks if isinstance(check, Check)]
    require_distinct_ids(only)
    return only


def ready(offered: Iterable[Check]) -> list[Check]:
    """The checks, each with its `value_file` read."""
    return [with_file_read(check) for check in only_checks(offered)]
