"""How one check of a gate did on all the cases."""

from typing import Literal

from msgspec import Struct

Status = Literal["pass", "fail", "error"]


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


def pass_rate(passed: int, total: int) -> str:
    """Rounded down, so that one failure in a million does not read as 100%."""
    return f"{passed * 1000 // total / 10:.1f}%"
