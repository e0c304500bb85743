"""A report for a terminal or a CI log."""

from collections.abc import Iterable, Iterator

from ..errors import one_line, quoted
from . import Block, Grid, Heading, Item, Line, Listing, Note, Verbatim, in_one_column, plain


def as_plain_text(blocks: Iterable[Block], *, compact: bool = False) -> str:
    """If `compact`, nothing is indented and no line is blank."""
    lines: list[str] = []
    previous = None
    for block in in_one_column(blocks):
        if previous and not compact and not _follows_closely(previous, block):
            lines.append("")
        lines += _lines(block, "" if compact else "  ")
        previous = block
    return "\n".join(map(harmless, lines))


def harmless(line: str) -> str:
    """It cannot start a new line, steer a terminal, or pass for a command to GitHub Actions."""
    line = one_line(line)
    return line.replace("::", ": :") if line.lstrip().startswith("::") else line


def _follows_closely(previous: Line, block: Line) -> bool:
    if isinstance(block, Item | Listing | Verbatim):
        return not isinstance(previous, Grid)
    return isinstance(previous, Note) and isinstance(block, Note)


def _lines(block: Line, indent: str) -> Iterator[str]:
    match block:
        case Heading(words) | Note(words):
            yield plain(words)
        case Item(words, label):
            lead = f"{plain(label):<6}  " if label else ""
            yield f"{indent}{lead}{plain(words)}"
        case Grid():
            yield from (indent + line for line in _aligned(block))
        case Listing(head, rows, lead):
            for row in rows:
                yield indent + lead.format(*row[:2])
                others = zip(head[2:], row[2:], strict=True)
                yield from (
                    f"{indent}  {name}: {cell}" for name, cell in others if cell is not None
                )
        case Verbatim(lines):
            yield from quoted(lines)


def _aligned(grid: Grid) -> Iterator[str]:
    rows = [[one_line(plain(cell)) for cell in row] for row in (grid.head, *grid.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.rjust if is_right else str.ljust for is_right in grid.aligned_right()]
    for row in rows:
        cells = zip(pads, row, widths, strict=True)
        yield "  ".join(pad(cell, width) for pad, cell, width in cells).rstrip()
