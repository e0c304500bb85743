"""Rows of a table that are no cases: a spreadsheet's totals, its units, and a Markdown fence."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ..common.errors import LlmgateError, some
from ..common.jsontext import as_text, show
from .case import Case, to_row
from .columns import Columns
from .rows import FENCE, READERS, delimited, naming_rows

_FIGURE = re.compile(r"[-\d\s.,%$€£¥]*|=.*")
_TOTAL = re.compile(
    r"(?i)(?:(?:grand |sub-?)?totals?|sum|average|mean|count|gesamt|summe|totale|totaal|合計|合计|总计)"
    r":?(?: \d+)?(?: rows?| cases?| inputs?| questions?| \([\w ]+\))?:?"
)
_UNIT = (  # Not compiled here, as a gate has no use for it.
    r"(?i)[-–%#$€£¥]+|\([^\d()]{1,20}\)|\[[^\d\[\]]{1,20}\]"
    r"|ms|s|seconds|min|h|days|k?g|[ckm]?m|usd|eur|gbp|tokens|chars|words|text|str|string|int|number"
)


def looks_like_total(case: Case) -> bool:
    """An output has been paid for already, so a report only points such a case out."""
    if not isinstance(case.output, str) or len(case.output) > 20:
        return False
    return _is_total(as_text(cell).strip() for cell in to_row(case).values() if cell is not None)


def totals_remark(ids: Iterable[str]) -> str:
    return f"case {some(sorted(ids))} looks like a spreadsheet's row of totals; if it is, delete it"


def refuse_stray_inputs(files: Mapping[str, Path], mapped: Mapping[str, str]) -> None:
    """Before a call is paid for. Such a row might be a real input, so it is never just left out."""
    for name, path in files.items():
        if READERS.get(path.suffix.lower()) is not delimited:
            continue
        with naming_rows(name):
            numbered = delimited(path, Columns(mapped, labels=False, outputs=False))
            rows = {line: [as_text(c).strip() for c in row.values()] for line, row in numbered}
        for line, kind in _stray(rows):
            raise LlmgateError(
                f"{name}:{line}: {show(', '.join(filter(None, rows[line])))} looks like {kind}, "
                "so nothing was asked. Delete the row. If it is an input, give it an `id` such as q1"
            )


def _stray(rows: Mapping[int, list[str]]) -> Iterator[tuple[int, str]]:
    first, last = min(rows, default=0), max(rows, default=0)
    numbers = {int(cells[0]) for cells in rows.values() if cells[0].isdecimal()}
    for line, cells in rows.items():
        if cells[1:] and cells[0].isdecimal() and numbers & {int(cells[0]) - 1, int(cells[0]) + 1}:
            continue  # It has its place among the numbered rows.
        if line == first != last and _is_units(cells, list(rows.values())[1:]):
            yield line, "a row of units"
        # "Mean" and "Count" are also ordinary words.
        elif _is_total(cells) and (line == last or "total" in " ".join(cells).lower()):
            yield line, "a row of totals"
        elif FENCE.fullmatch("".join(cells)):
            yield line, "a Markdown fence"


def _is_total(cells: Iterable[str]) -> bool:
    """A word such as "Total", and only figures."""
    words = [cell for cell in cells if not _FIGURE.fullmatch(cell)]
    return len(words) == 1 and bool(_TOTAL.fullmatch(words[0]))


def _is_units(cells: list[str], others: list[list[str]]) -> bool:
    """Each cell is a usual unit, or a short word above a column of figures."""

    def is_unit(column: int, cell: str) -> bool:
        below = [text for row in others for text in row[column : column + 1] if text]
        is_short_word = len(cell) <= 12 and not _FIGURE.fullmatch(cell)
        is_above_figures = bool(below) and all(map(_FIGURE.fullmatch, below))
        return bool(re.fullmatch(_UNIT, cell)) or (
            len(cells) > 1 and is_short_word and is_above_figures
        )

    return any(cells) and all(is_unit(n, cell) for n, cell in enumerate(cells) if cell)
