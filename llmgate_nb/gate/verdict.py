"""What a gate decided."""

from typing import Any, Literal

from msgspec import Struct

from ..common.jsontext import encode

FORMAT = 1
Status = Literal["pass", "fail", "error"]
EXIT_CODES = {"pass": 0, "fail": 1, "error": 2}
_GATE_KEYS = ("gate", "status", "digest", "cases", "error")
_CHECK_KEYS = ("id", "status", "passed", "failed", "errors", "known", "mended", "failures")


class Failure(Struct, frozen=True, order=True):
    case: str
    reason: str


class CheckResult(Struct, frozen=True, kw_only=True):
    """One check's counts. `failed` includes the `known` failures; `failures` leaves them out."""

    id: str
    status: Status
    passed: int
    failed: int
    errors: int
    known: int
    mended: list[str]
    failures: list[Failure]
    rule: str  # How strict the check is, in words.
    remarks: list[str]


class Verdict(Struct, frozen=True, kw_only=True):
    """A gate's answer. It is true only for a pass, and prints as the command's report.

    verdict = run_gate("exports/support.gate.yaml")
    verdict.status, verdict.exit_code, verdict.checks[0].failures
    """

    gate: str
    status: Status
    digest: str | None = None
    cases: int = 0
    error: str | None = None
    checks: list[CheckResult] = []
    remarks: list[str] = []

    @property
    def exit_code(self) -> int:
        """0 for pass, 1 for fail, 2 for error."""
        return EXIT_CODES[self.status]

    def __bool__(self) -> bool:
        return self.status == "pass"

    def __str__(self) -> str:
        from .terminal import report

        return report(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def to_json(self) -> str:
        """The line that `--json` writes, without its line break."""
        line = {"format": FORMAT} | {key: getattr(self, key) for key in _GATE_KEYS}
        checks = [{key: getattr(check, key) for key in _CHECK_KEYS} for check in self.checks]
        return encode(line | {"checks": checks}).decode()
