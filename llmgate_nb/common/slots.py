"""`{{name}}` in a user's prompt."""

import re
from collections.abc import Callable

_SLOT = re.compile(r"\{\{\s*(\w+(?:[ .-]\w+)*)\s*\}\}")


def slots_in(template: str) -> list[str]:
    """Each name once, in lower case, in the order of the text."""
    return list(dict.fromkeys(name.casefold() for name in _SLOT.findall(template)))


def filled(template: str, text_of: Callable[[str], str]) -> str:
    """In one pass, so that braces in a case's text are never taken for a slot."""
    return _SLOT.sub(lambda slot: text_of(slot[1]), template)
