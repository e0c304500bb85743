"""Regular expressions that give up after a number of steps, never of seconds."""

import re
from collections.abc import Callable
from functools import lru_cache

import jsonschema_rs

from ..common.errors import LlmgateError
from ..common.jsontext import show

MAX_STEPS = 1_000_000


def step_limit(pattern: str = "a pattern") -> LlmgateError:
    return LlmgateError(f"{pattern} took more than {MAX_STEPS:,} steps; simplify it")


@lru_cache(maxsize=1024)
def searcher(pattern: str) -> Callable[[str], bool]:
    """A function that tells whether the pattern occurs in a text."""
    options = jsonschema_rs.FancyRegexOptions(backtrack_limit=MAX_STEPS, syntax="engine")
    # The engine reads \< and \> as the ends of a word, where Python reads the characters.
    spelt = re.sub(r"\\(.)", lambda m: m[1] if m[1] in "<>" else m[0], pattern)
    try:
        found, absent = (
            jsonschema_rs.Draft202012Validator(schema, pattern_options=options).is_valid
            for schema in ({"pattern": spelt}, {"not": {"pattern": spelt}})
        )
    except ValueError:
        raise LlmgateError(f"is not a valid regular expression: {show(pattern)}") from None

    def search(text: str) -> bool:
        if found(text):
            return True
        # At the step limit the engine calls both schemas invalid.
        if absent(text):
            return False
        raise step_limit(f"the pattern {show(pattern)}")

    return search
