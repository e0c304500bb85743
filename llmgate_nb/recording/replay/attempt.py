"""What the worker process and its parent tell each other."""

from typing import Any

from msgspec import Struct


class Rehearsal(Struct):
    """For the replay that `record` makes, to find what would differ on another day or machine."""

    later_by: float  # Seconds by which the app's clock is set forward.
    project: str  # The files that the app reads in this folder are reported.


class Start(Struct):
    function: str
    folder: str
    returns: str
    timeout: float
    ports: list[int]
    rehearsal: Rehearsal | None


class Attempt(Struct, omit_defaults=True):
    """What came of running the app once: its columns, or a problem."""

    answer: dict[str, Any] | None = None
    problem: str = ""
    details: list[str] = []
    # The app hung, died or opened another connection, and would do so on other cases too.
    fatal: bool = False
    read: list[str] = []  # Only in a rehearsal.


def hung(seconds: float) -> str:
    return f"it gave no answer within the `timeout` of {seconds:g} s"
