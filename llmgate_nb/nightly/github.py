"""A night on GitHub Actions. Like Slack's message, it holds ids and counts."""

from pathlib import Path

from ..common.files import read_text, write_atomically
from ..common.report import Block, Grid, Heading, plain
from ..gate import github
from .report import Report, details_of, news_of, rows_of, title_of


def add_summary(report: Report) -> None:
    title = Heading(title_of(report), 1, details_of(report).tone(report))
    blocks: list[Block] = [title, *news_of(report)]
    if rows := [(row.kind, row.id, row.tonight(), row.usual()) for row in rows_of(report)]:
        blocks.append(Grid(("kind", "id", "passed", "usual"), rows))
    github.add_to_summary(blocks)


# The notebook's output cannot carry annotations, as the command defuses each line that looks like
# one: it could come from a case. So they wait in a file until the command prints them.


def store_annotations(report: Report, out: Path) -> None:
    levels = {"bad": "error" if report.broken else "warning", "unsure": "notice"}
    lines = [
        github.annotation(levels[note.tone], plain(note.words), title=f"Nightly {report.name}")
        for note in news_of(report)
        if note.tone in levels
    ]
    write_atomically(
        out / ".annotations", "".join(f"{x}\n" for x in lines[: github.MOST_ANNOTATIONS])
    )


def print_annotations(out: Path) -> None:
    if github.is_running() and (path := out / ".annotations").exists():
        print(read_text(path, path), end="")
