"""Try a check on its own examples, so that one which can never fail is caught."""

from typing import Any

from ..cases.case import ROLES, Case
from ..cases.columns import Columns
from ..common.errors import FieldError
from ..common.jsontext import show
from .base import Check
from .evaluate import miss


def example_case(check: Check, example: Any) -> Case:
    """An example with an `output` key is a whole case; any other is the cell that the check reads."""
    if not (isinstance(example, dict) and "output" in example):
        example = {"output": ""} | {check.column.casefold(): example}
    # Naming each role's own column turns the aliases off: `reference` may be a column of its own.
    return Columns({role: role for role in ROLES}, labels=False).case(example, "example")


def try_examples(check: Check) -> None:
    for side, examples in check.examples.items():
        for example in examples:
            found = miss(check, example_case(check, example))
            if found and found.kind in ("crash", "error"):
                problem = f"cannot be tried: {found.reason}"
            elif found and side == "pass":
                problem = f"must pass, but {found.reason}"
            elif not found and side == "fail":
                problem = "must fail, but passes"
            else:
                continue
            raise FieldError("examples", f"of `{check.id}`: {show(example, 60)} {problem}")
