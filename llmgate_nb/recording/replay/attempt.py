"""What the worker process and its parent tell each other."""

from typing import Any

from msgspec import Struct


class Start(Struct):
    function: str
    folder: str
    returns: str
    timeout: float
    ports: list[int]
    later_by: float  # Seconds by which the app's clock is set forward.


class Attempt(Struct, omit_defaults=True):
    """What came of running the app once: its columns, or a problem."""

    answer: dict[str, Any] | None = None
    problem: str = ""
    details: list[str] = []
    # The app hung, died or opened another connection, and would do so on other cases too.
    fatal: bool = False


def hung(seconds: float) -> str:
    return f"it gave no answer within the `timeout` of {seconds:g} s"
