"""A night on GitHub Actions. Like Slack's message, it holds ids and counts."""

from collections.abc import Iterator
from pathlib import Path

from ..common.files import read_text, write_atomically
from ..gate import github
from .report import Report, details_of, night_of, rows_of

_MOST_ANNOTATIONS = 10  # GitHub drops a step's others.
_BROKEN = "Nothing was measured. The report says why."


def add_summary(report: Report) -> None:
    github.add_to_summary(_summary(report))


def _summary(report: Report) -> Iterator[str]:
    details = details_of(report)
    sign = {"bad": "❌", "unsure": "⚠️", "good": "✅"}[details.tone(report)]
    yield f"## {sign} {github.text(report.name)}, {night_of(report).date}: {github.text(report.headline)}\n"
    if report.broken:
        yield f"{_BROKEN}\n"
    yield from (f"- **Alert:** {github.text(alert.text)}" for alert in report.alerts)
    yield from (f"- {github.text(text)}" for text in (*details.recoveries, *details.gap_texts()))
    if rows := [(row.kind, row.id, row.tonight(), row.usual()) for row in rows_of(report)]:
        yield ""
        yield from github.table([("kind", "id", "passed", "usual"), *rows])


# The notebook's output cannot carry annotations, as the command defuses each line that looks like
# one: it could come from a case. So they wait in a file until the command prints them.


def store_annotations(report: Report, out: Path) -> None:
    title = f"Nightly {report.name}"
    found = [("error", _BROKEN)] if report.broken else []
    found += [("warning", alert.text) for alert in report.alerts]
    found += [("notice", text) for text in details_of(report).gap_texts()]
    lines = [github.annotation(level, text, title=title) for level, text in found]
    write_atomically(out / ".annotations", "".join(f"{x}\n" for x in lines[:_MOST_ANNOTATIONS]))


def print_annotations(out: Path) -> None:
    if github.is_running() and (path := out / ".annotations").exists():
        print(read_text(path, path), end="")
