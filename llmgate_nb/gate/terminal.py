"""The checks' results as text for the author of a change."""

from collections.abc import Sequence

from ..common.errors import count, one_line
from ..common.secrets import mask
from .check_result import CheckResult, Failure, pass_rate

SHOWN_FAILURES = 5
SHOWN_CHECKS = 40


def log_line(text: str) -> str:
    """A line for CI's log. A reason is masked already, but a case's id may be an e-mail address."""
    return one_line(mask(text, ["email"]))


def checks_report(checks: list[CheckResult]) -> list[str]:
    """A table of the checks, and below it some failures of each."""
    shown = shown_checks(checks)
    lines = aligned(cells(shown), "<<>>><")
    if others := len(checks) - len(shown):
        lines.append(f"  and {count(others, 'other check')}; --json lists them all")
    said: set[Failure] = set()
    for check in shown:
        lines += _details(check, said)
    return lines


def account(check: CheckResult) -> list[str]:
    """One check's result on its own, for a test report."""
    total = check.passed + check.failed + check.errors
    lines = [
        f"check {check.id} passed {check.passed:,} of {count(total, 'case')}; must pass: {check.rule}"
    ]
    lines += [f"note: {remark}" for remark in check.remarks]
    return list(map(log_line, lines + [f"case {f.case}: {f.reason}" for f in check.failures]))


def shown_checks(checks: list[CheckResult]) -> list[CheckResult]:
    if len(checks) <= SHOWN_CHECKS:
        return checks
    telling = (check for check in checks if check.status != "pass" or check.remarks)
    return sorted(telling, key=lambda check: check.status == "pass")[:SHOWN_CHECKS]


def cells(checks: list[CheckResult]) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [("status", "check", "passed", "failed", "errors", "must pass")]
    for check in checks:
        total = check.passed + check.failed + check.errors
        passed = f"{check.passed:,}" + (f" ({pass_rate(check.passed, total)})" if total else "")
        status = "pass" if check.status == "pass" else check.status.upper()
        failed, errors = f"{check.failed:,}", f"{check.errors:,}"
        rows.append((status, one_line(check.id), passed, failed, errors, check.rule))
    return rows


def aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  "
        + "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)
        ).rstrip()
        for row in rows
    ]


def _details(check: CheckResult, said: set[Failure]) -> list[str]:
    lines = [f"  note: {remark}" for remark in check.remarks]
    if check.status != "pass":
        # Broken JSON fails every check for one reason, which would crowd out each check's own.
        unsaid = [failure for failure in check.failures if failure not in said]
        shown = unsaid[:SHOWN_FAILURES] or check.failures[:1]
        said.update(check.failures)
        lines += [f"  case {failure.case}: {failure.reason}" for failure in shown]
        if more := check.problems - len(shown):
            lines.append(f"  and {more:,} more; --failures FILE lists them all")
    return ["", f"Check {check.id}", *lines] if lines else []
