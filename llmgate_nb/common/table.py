"""Results that show as a table, in a notebook and in a terminal."""

from html import escape
from typing import TYPE_CHECKING, Any

from .errors import count, one_line
from .extras import needs
from .jsontext import Row, as_text, clip

if TYPE_CHECKING:
    import pandas as pd

_ENDS = 5


class Table:
    """A subclass gives `_rows` for the frame, and may give shorter `_shown` rows and `_notes`."""

    _most_shown = 2 * _ENDS

    def _rows(self) -> list[Row]:
        raise NotImplementedError

    def _shown(self) -> list[Row]:
        return self._rows()

    def _notes(self) -> list[str]:
        return []

    def to_frame(self) -> "pd.DataFrame":
        """All the rows, as a pandas DataFrame."""
        with needs("lab"):
            import pandas as pd
        return pd.DataFrame(self._rows())

    def _grid(self, width: int) -> list[list[str]]:
        rows = self._shown()
        names = list(dict.fromkeys(name for row in rows for name in row if row[name] is not None))
        if len(rows) > self._most_shown:
            rows = [*rows[:_ENDS], dict.fromkeys(names, "…"), *rows[-_ENDS:]]
        cells = [[clip(_text(row.get(name)), width) for name in names] for row in rows]
        return [names, *cells] if rows else []

    def __repr__(self) -> str:
        grid = [[one_line(cell) for cell in row] for row in self._grid(60)]
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in grid]
        return "\n".join([*lines, *map(one_line, self._notes())])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        # These classes keep MathJax from reading `$6 or $60` as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{html_table(self)}{notes}</div>'


def notes_of(table: Table) -> list[str]:
    return table._notes()


def html_table(table: Table) -> str:
    grid = table._grid(240)
    head = "".join(_html_row(row, "th") for row in grid[:1])
    body = "".join(_html_row(row, "td") for row in grid[1:])
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"


def _html_row(row: list[str], tag: str) -> str:
    return f"<tr>{''.join(_html_cell(cell, tag) for cell in row)}</tr>"


def _html_cell(text: str, tag: str) -> str:
    wrap = "pre" if len(text) < 16 and tag == "td" else "pre-wrap"
    style = f"text-align: left; vertical-align: top; white-space: {wrap}"
    return f'<{tag} dir="auto" style="{style}">{escape(text)}</{tag}>'


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:.3g}" if abs(cell) < 100 else f"{cell:,.0f}"
    if isinstance(cell, list | dict):
        return as_text(cell)
    return "" if cell is None else str(cell)


class Rows(Table, list[Row]):
    """A plain list of dicts that shows as a table."""

    def _rows(self) -> list[Row]:
        return self

    def _notes(self) -> list[str]:
        return [count(len(self), "row")]
