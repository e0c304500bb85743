"""Messages that pandas saved to a table were read as their text, and labels hold a hash of that."""

from typing import Any


def as_pandas_text(cell: Any) -> Any:
    return str(cell) if isinstance(cell, list | dict) else cell
