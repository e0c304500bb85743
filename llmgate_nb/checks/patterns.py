"""Regular expressions that give up after a number of steps, never of seconds."""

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
    try:
        found, absent = (
            jsonschema_rs.Draft202012Validator(schema, pattern_options=options).is_valid
            for schema in ({"pattern": pattern}, {"not": {"pattern": pattern}})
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
