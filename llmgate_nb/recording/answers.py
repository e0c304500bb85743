"""What an app gave, as the columns that it adds to its case. The app's own process imports this too."""

from typing import Any

from ..cases.case import Case, to_row
from ..common.errors import LlmgateError
from ..common.jsontext import Row, as_data, parse, show


def answer_columns(returns: str, given: Any) -> Row:
    if isinstance(given, Case):
        cells = {key: cell for key, cell in to_row(given).items() if cell != ""}
        return dict(as_data(cells | {"output": given.output}))
    answer = as_data(given)
    if returns == "output":
        return {"output": answer}
    row = parse(answer) if isinstance(answer, str) else answer
    if not isinstance(row, dict) or "output" not in row:
        raise LlmgateError(
            f"with `returns: case` the app must give an object with `output`, not {show(row)}"
        )
    return row
