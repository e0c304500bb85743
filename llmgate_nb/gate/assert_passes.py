"""`lg.assert_passes`: checks on one output, inside any test."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..cases.case import Case
from ..cases.columns import with_failure_as_crash
from ..checks.arguments import with_file_read
from ..checks.base import Check
from ..common.errors import LlmgateError, one_line
from ..common.files import StrPath
from ..common.jsontext import as_data
from .file import read_gate
from .results import only_checks, run_checks


def assert_passes(output: Any, checks: Check | Iterable[Check] | StrPath, /) -> None:
    """Raise AssertionError unless an output, or a Case, passes the checks or those of a gate file.

    Floors, baselines and known failures excuse nothing here. If a check cannot run, or none applies to the
    case, it raises LlmgateError.

    Args:
        output: A text, a JSON value or a model's messages. Give an `lg.Case` if the checks read
            other columns too, such as `input` or `contexts`.
        checks: A check, several checks, or the path of a gate file.

    Example:
        >>> check = lg.checks.WordCount(max=3)
        >>> lg.assert_passes("It ships today.", check)
        >>> lg.assert_passes("It will ship today.", check)
        Traceback (most recent call last):
        AssertionError: word-count: output has 4 words, but must be at most 3: "It will ship today."
    """
    __tracebackhide__ = True
    case = output if isinstance(output, Case) else Case(output=output)
    case = replace(case, label=None, output=as_data(case.output), tools=as_data(case.tools))
    case = with_failure_as_crash(case)
    given = _checks(checks)
    # Here several checks of one type need no ids of their own.
    results = run_checks([replace(check, id=str(n)) for n, check in enumerate(given)], [case])
    misses = results.by_case()[0]
    lines = "\n".join(one_line(f"{given[int(n)].id}: {miss.reason}") for n, miss in misses.items())
    if not any(results.values()):
        raise LlmgateError("no check applies to this case, so it has not passed")
    if any(miss.kind == "error" for miss in misses.values()):
        raise LlmgateError(lines)
    if misses:
        raise AssertionError(lines)


def _checks(given: Any) -> list[Check]:
    if isinstance(given, str | os.PathLike):
        return read_gate(Path(given)).checks
    return [with_file_read(check) for check in only_checks(given)]
