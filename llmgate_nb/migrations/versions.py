"""The versions of functions from before a version covered the libraries and clients that they use."""

import re


def without_libraries(version: str) -> str | None:
    """What the same function's version was then. None if it was the same, or was given by hand."""
    found = re.fullmatch(r"([0-9a-f]{12})\+[0-9a-f]{6}", version)
    return found[1] if found else None
