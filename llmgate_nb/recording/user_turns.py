"""What the user says in a case of several turns, as the inputs give it: a script, or a goal."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from ..cases.case import Case
from ..common.errors import LlmgateError
from ..common.jsontext import as_text, parse_cell, show
from .recipe import Recipe

USER_TURNS, GOAL = "user_turns", "goal"


class Plan(NamedTuple):
    """What the user says: first the script, and then a model's turns if there is a goal."""

    script: list[Any]
    goal: str = ""
    max_turns: int = 0


def plan_of(case: Case, recipe: Recipe) -> Plan | None:
    """None for a case of one turn."""
    user, script = recipe.keys.user, _script(case)
    goal = as_text(case.get(GOAL) or "").strip() if user else ""
    if script and case.input not in (None, script):
        raise LlmgateError(
            f"case {case.id} has both `input` and `{USER_TURNS}`; put its input first among the turns"
        )
    if not (user and goal):
        return Plan(script) if script else None
    opening = [] if case.input in (None, "", goal) else [case.input]
    return Plan(script or opening, goal, user.max_turns)


def with_inputs(cases: list[Case], recipe: Recipe) -> list[Case]:
    """Reports and judges show a case by its input, so one of several turns gets its plan there."""
    plans = [plan_of(case, recipe) for case in cases]
    if recipe.keys.user and not any(plan and plan.goal for plan in plans):
        raise LlmgateError(f"{recipe.path.name} has a `user`, but no input has a `{GOAL}`")
    return [
        replace(case, input=plan.script or plan.goal) if plan and case.input is None else case
        for case, plan in zip(cases, plans, strict=True)
    ]


def _script(case: Case) -> list[Any]:
    cell = case.get(USER_TURNS) if case.extra else None
    if cell is None or cell == "":
        return []
    turns = parse_cell(cell) if isinstance(cell, str) and cell.lstrip().startswith("[") else cell
    if not (isinstance(turns, list) and turns and all(turn not in (None, "") for turn in turns)):
        raise LlmgateError(
            f'case {case.id}: `{USER_TURNS}` must list what the user says, as in ["Hello", "Cancel it"], '
            f"and not be {show(cell)}"
        )
    return turns
