"""The rows of a recording: the cases to ask, and what the app's answer adds to each."""

from msgspec.structs import replace

from ..cases.case import ROLES, SAMPLE_OF, Case, fold, to_row
from ..cases.conversation import (
    CACHE_COLUMNS,
    CALLS_ARE_GIVEN,
    MODEL_OUTPUTS,
    call_columns,
    failure,
)
from ..cases.variants import VARIANT
from ..common.errors import LlmgateError, some
from ..common.jsontext import Row, as_data, as_text, clip
from .recipe import WAYS, Recipe
from .user_turns import with_inputs

REPLY_COLUMNS = ("model", "finish_reason", "input_tokens", "output_tokens")
# An input may bring these from an earlier recording.
MEASURED = ("latency_ms", *REPLY_COLUMNS, *CACHE_COLUMNS, "error", MODEL_OUTPUTS)
# The app's answer cannot change what it was asked, or what it is held against.
_GIVEN = (*(name for name, role in ROLES.items() if role.set_by == "inputs"), SAMPLE_OF)
_HIDDEN = {name: None for name, role in ROLES.items() if role.hidden_from_app}


def cases_to_ask(recipe: Recipe) -> list[Case]:
    """A case for each sample of each input, in the order of the inputs."""
    if not (recipe.keys.inputs and recipe.names_an_app):
        raise LlmgateError(
            f"{recipe.path.name}: to record, it needs `inputs` and one of {some(WAYS)}"
        )
    inputs = recipe.inputs()
    if any(case.output is not None for case in inputs):
        inputs = list(map(_unanswered, inputs))
    inputs = with_inputs(inputs, recipe)
    if recipe.keys.samples == 1:
        return inputs
    return [
        replace(
            case,
            id=sample_id(case, n),
            group=case.group or case.id,
            extra=case.extra | {SAMPLE_OF: str(case.id)},
        )
        for case in inputs
        for n in range(1, recipe.keys.samples + 1)
    ]


def sample_id(given: Case, number: int) -> str:
    return f"{given.id}#{number}"


def seen_by_app(case: Case) -> Case:
    return replace(case, expects_null=False, **_HIDDEN)


def usable_answer(answer: Row) -> Row:
    """The app's columns as JSON data. Raises if they amount to a crash."""
    data: Row = as_data(answer)
    if data["output"] is None:
        raise LlmgateError("the app gave no output")
    if failed := failure(data["output"]):
        raise LlmgateError(failed)
    return data


def answered(case: Case, answer: Row, latency_ms: int) -> Row:
    added = {fold(k): v for k, v in answer.items() if fold(k) not in _GIVEN}
    if given := [name for name in call_columns(case) if fold(name) not in added]:
        added[CALLS_ARE_GIVEN] = given
    elif CALLS_ARE_GIVEN in case.extra:  # The inputs are an earlier recording.
        added[CALLS_ARE_GIVEN] = []
    return _with(case, added | {"latency_ms": latency_ms})


def apps_columns(row: Row, today: Row, answer: Row) -> Row:
    """Those of an earlier row that the app gave, going by today's row and the app's answer in it."""
    ours = {*map(fold, today), *MEASURED, VARIANT} - {*map(fold, answer), "output"}
    not_its = {*ours, *_GIVEN, "latency_ms", fold(CALLS_ARE_GIVEN)}
    return {name: cell for name, cell in row.items() if fold(name) not in not_its}


def crashed(case: Case, problem: str) -> Row:
    return _with(case, {"error": clip(problem, 400)})


def recorded_line(row: Row, recipe: Recipe) -> str:
    if recipe.variant:
        row = {name: row[name] for name in row if fold(name) != VARIANT} | {VARIANT: recipe.variant}
    return as_text(row)


def require_an_answer(rows: list[Row], so: str = "") -> None:
    if all(row["output"] is None for row in rows):
        raise LlmgateError(f"the app crashed on every input{so}: {rows[0]['error']}")


def _unanswered(case: Case) -> Case:
    extra = {name: cell for name, cell in case.extra.items() if fold(name) not in MEASURED}
    return replace(case, output=None, extra=extra)


def _with(case: Case, added: Row) -> Row:
    return {k: v for k, v in to_row(case).items() if k in added or fold(k) not in added} | added
