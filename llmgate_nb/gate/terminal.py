"""A verdict as text for the author of a change."""

from collections.abc import Sequence

from ..common.errors import count, one_line
from .verdict import CheckResult, Failure, Verdict

SHOWN_FAILURES = 5
SHOWN_CHECKS = 40


def report(verdict: Verdict) -> str:
    """Every line starts with our own words, so that no case can pass for a command to CI."""
    if not verdict.checks:
        return error_line(verdict)
    checks = shown_checks(verdict)
    lines = [
        f"Gate {verdict.gate}: {count(verdict.cases, 'case')}, {count(len(verdict.checks), 'check')}",
        "",
    ]
    lines += aligned(cells(checks), "<<>>><")
    if len(checks) < len(verdict.checks):
        lines.append(
            f"  and {count(len(verdict.checks) - len(checks), 'other check')}; --json lists them all"
        )
    said: set[Failure] = set()
    for check in checks:
        lines += _details(check, said)
    lines += ["", *(f"Note: {remark}." for remark in verdict.remarks)]
    return "\n".join([*map(one_line, lines), _conclusion(verdict)])


def error_line(verdict: Verdict) -> str:
    return one_line(f"ERROR {verdict.gate}: {verdict.error}")


def account(check: CheckResult) -> list[str]:
    """One check's result on its own, for a test report."""
    total = check.passed + check.failed + check.errors
    lines = [
        f"check {check.id} passed {check.passed:,} of {count(total, 'case')}; must pass: {check.rule}"
    ]
    lines += [f"note: {remark}" for remark in check.remarks]
    return list(map(one_line, lines + [f"case {f.case}: {f.reason}" for f in check.failures]))


def shown_checks(verdict: Verdict) -> list[CheckResult]:
    if len(verdict.checks) <= SHOWN_CHECKS:
        return verdict.checks
    telling = (check for check in verdict.checks if check.status != "pass" or check.remarks)
    return sorted(telling, key=lambda check: check.status == "pass")[:SHOWN_CHECKS]


def cells(checks: list[CheckResult]) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [("status", "check", "passed", "failed", "errors", "must pass")]
    for check in checks:
        total = check.passed + check.failed + check.errors
        rate = f" ({check.passed * 1000 // total / 10:.1f}%)" if total else ""
        status = "pass" if check.status == "pass" else check.status.upper()
        rows.append(
            (
                status,
                one_line(check.id),
                f"{check.passed:,}{rate}",
                f"{check.failed:,}",
                f"{check.errors:,}",
                check.rule,
            )
        )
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
        shown = ([f for f in check.failures if f not in said] or check.failures[:1])[
            :SHOWN_FAILURES
        ]
        said.update(check.failures)
        lines += [f"  case {failure.case}: {failure.reason}" for failure in shown]
        if more := check.failed - check.known + check.errors - len(shown):
            lines.append(f"  and {more:,} more; --failures FILE lists them all")
    return ["", f"Check {check.id}", *lines] if lines else []


def _conclusion(verdict: Verdict) -> str:
    if verdict.status == "error":
        return error_line(verdict)
    if verdict.status == "pass":
        return one_line(f"PASS {verdict.gate}: every check held.")
    broken = sum(check.status != "pass" for check in verdict.checks)
    return one_line(
        f"FAIL {verdict.gate}: the outputs broke {count(broken, 'check')}. "
        "A retry gives the same answer: mend the app and record again."
    )
