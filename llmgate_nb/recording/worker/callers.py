"""Whose code is running: the user's, a library's, Python's own, or ours."""

import contextlib
import inspect
import os
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

_OURS = (f"{Path(__file__).parents[2]}{os.sep}", "<frozen ", contextlib.__file__)
_STANDARD = ("<", f"{Path(contextlib.__file__).parent}{os.sep}")
INSTALLED = {"site-packages", "dist-packages"}


def is_ours(file: str) -> bool:
    return file.startswith(_OURS)


def is_library(file: str) -> bool:
    return not INSTALLED.isdisjoint(file.split(os.sep))  # noqa: PTH206  It runs for each import.


def is_users(file: str) -> bool:
    """Neither a library's file, nor Python's, nor ours."""
    return not (file.startswith(_STANDARD) or is_library(file) or is_ours(file))


def frames() -> Iterator[FrameType]:
    """Those of the running code that are not ours, from the innermost outwards."""
    frame = inspect.currentframe()
    while frame:
        if not is_ours(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def caller() -> FrameType:
    """The innermost code that is not ours, unless all of it is."""
    frame = next(frames(), None) or inspect.currentframe()
    assert frame
    return frame


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
