"""Variants: recordings of the same inputs with another model, prompt or setting.

They use the same ids. When they are loaded together, each id becomes `VARIANT/ID`.
"""

from msgspec.structs import replace

from ..common.jsontext import as_text
from .case import Case, RowNumber

VARIANT = "variant"
# This column marks a `variant` that the file does not hold.
_VARIANT_FROM = "variant_from"


def variant_of(case: Case) -> str | None:
    cell = case.get(VARIANT) if case.extra else None
    return None if cell is None else as_text(cell).strip() or None


def named_after_file(case: Case, name: str) -> Case:
    if variant_of(case):
        return case
    return replace(case, extra=case.extra | {VARIANT: name, _VARIANT_FROM: "the file's name"})


def with_variant_in_id(case: Case) -> Case:
    if isinstance(case.id, RowNumber) or not variant_of(case):
        return case
    return replace(case, id=f"{variant_of(case)}/{case.id}")


def recorded_id(case: Case) -> str:
    """The id that the case has in its own recording."""
    variant = variant_of(case)
    if variant and case.id.startswith(f"{variant}/"):
        return case.id.removeprefix(f"{variant}/")
    return case.id


def as_recorded(case: Case) -> Case:
    """The case as it is when its recording is loaded alone."""
    extra = case.extra
    if _VARIANT_FROM in extra:
        extra = {name: extra[name] for name in extra if name not in (VARIANT, _VARIANT_FROM)}
    return replace(case, id=recorded_id(case), extra=extra)
