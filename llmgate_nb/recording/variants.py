"""What recording a variant takes, beyond recording its recipe."""

from contextlib import suppress

from ..cases.read import read_cases
from ..cases.variants import VARIANT, variant_of
from ..common.errors import LlmgateError
from .recipe import Recipe


def require_room(variant: Recipe) -> None:
    """Before anything is paid for: the variant's file and its column must not be someone else's."""
    if variant.cases.exists() and not _holds_variant(variant):
        raise LlmgateError(
            f"{variant.keys.cases} is not a recording of this variant, and would be written over; "
            "move that file, or rename the variant"
        )
    if any(case.get(VARIANT) is not None for case in variant.inputs()):
        raise LlmgateError(f"the inputs have a `{VARIANT}` column of their own; rename it")


def _holds_variant(variant: Recipe) -> bool:
    if variant.stamp.exists() or variant.calls.exists():  # Even with a merge conflict in it.
        return True
    with suppress(LlmgateError):
        cases = read_cases({variant.keys.cases: variant.cases}, {})
        return all(variant_of(case) == variant.variant for case in cases)
    return False
