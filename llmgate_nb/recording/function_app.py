"""The app as a Python function. Replay's worker process starts with this, so it imports little."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

from ..cases.case import Case, to_row
from ..common import modules
from ..common.calling import finished
from ..common.errors import LlmgateError
from ..common.jsontext import Row, as_data, parse, show


def function_app(spec: str, folder: Path, returns: str, timeout: float) -> Callable[[Case], Row]:
    call = modules.load(spec, folder)
    if not callable(call):
        raise LlmgateError(f"{spec} is not a function")

    def ask(case: Case) -> Row:
        answer = finished(call(deepcopy(case)), timeout)
        if isinstance(answer, Case):
            row = {key: cell for key, cell in to_row(answer).items() if cell != ""}
            return dict(as_data(row | {"output": answer.output}))
        return answer_columns(returns, as_data(answer))

    return ask


def answer_columns(returns: str, answer: Any) -> Row:
    if returns == "output":
        return {"output": answer}
    row = parse(answer) if isinstance(answer, str) else answer
    if not isinstance(row, dict) or "output" not in row:
        raise LlmgateError(
            f"with `returns: case` the app must give an object with `output`, not {show(row)}"
        )
    return row
