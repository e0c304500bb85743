"""On GitHub Actions: annotations at the failing rows, and a step summary."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path

from ..cases.read import Patterns, lines_of
from ..common.errors import LlmgateError, one_line
from ..common.files import relative
from ..common.report import Block, Heading, Note, Tone, Verbatim
from ..common.report.markdown import markdown_lines
from .check_result import Failure
from .file import read_header
from .outputs import case_files
from .report import ALL_FAILURES, checks_report, log_line
from .verdict import Verdict, size_of

MOST_ANNOTATIONS = 10  # GitHub drops a step's others.
_MOST_BYTES = 1 << 20  # And a longer summary whole.
_CUT = (
    b"\n**GitHub allows a summary 1 MiB, so this one stops here. The step's log has the rest.**\n"
)
_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "error": "unsure"}


def is_running() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def report(verdicts: Mapping[Path, Verdict], cases: Patterns | None) -> None:
    if is_running():
        each = [_annotations(gate, verdict, cases) for gate, verdict in verdicts.items()]
        lines = list(islice(_in_turn(each), MOST_ANNOTATIONS))
        if (more := sum(map(_problems, verdicts.values())) - len(lines)) > 0:
            message = f"GitHub shows {MOST_ANNOTATIONS}, and there are {more:,} more; `{ALL_FAILURES}` lists them all"
            lines.append(annotation("notice", message, title="More failures"))
        for line in lines:
            print(line)
    add_to_summary(block for verdict in verdicts.values() for block in _summary(verdict))


def annotation(level: str, message: str, **properties: object) -> str:
    def escaped(text: object, signs: str) -> str:
        return re.sub(f"[{signs}]", lambda sign: f"%{ord(sign[0]):02X}", one_line(str(text)))

    named = ",".join(f"{key}={escaped(value, '%:,')}" for key, value in properties.items())
    return f"::{level} {named}::{escaped(message, '%')}"


def in_workspace(path: Path) -> str:
    return relative(path, os.environ.get("GITHUB_WORKSPACE") or ".")


def add_to_summary(blocks: Iterable[Block]) -> None:
    """It is an extra: a verdict stands without it."""
    if name := os.environ.get("GITHUB_STEP_SUMMARY"):
        with suppress(OSError), Path(name).open("ab") as file:
            for line in markdown_lines(blocks):
                data, room = f"{line}\n".encode(), _MOST_BYTES - file.tell() - len(_CUT)
                if len(data) > room:
                    if room >= 0:
                        file.write(_CUT)
                    break
                file.write(data)


def _problems(verdict: Verdict) -> int:
    """The annotations that it would have if there were no limit."""
    failures = sum(check.problems for check in verdict.checks if check.status != "pass")
    return failures + 1 if verdict.error else failures


def _in_turn(each: Iterable[Iterable[str]]) -> Iterator[str]:
    return (line for lines in zip_longest(*each) for line in lines if line)


def _annotations(gate: Path, verdict: Verdict, cases: Patterns | None) -> Iterator[str]:
    if verdict.error:
        yield annotation(
            "error", log_line(verdict.error), file=in_workspace(gate), title=verdict.gate
        )
    broken = {c.id: c.failures[:MOST_ANNOTATIONS] for c in verdict.checks if c.status != "pass"}
    places = {}
    if broken:
        with suppress(LlmgateError):
            header = read_header(gate)[1]
            wanted = {failure.case for failures in broken.values() for failure in failures}
            places = lines_of(case_files(header, gate.parent, cases), header.columns, wanted)

    def of_failure(check: str, failure: Failure) -> str:
        file, line = places.get(failure.case, (gate, 1))
        message = log_line(f"case {failure.case}: {failure.reason}")
        title = f"{verdict.gate}: {check}"
        return annotation("error", message, file=in_workspace(file), line=line, title=title)

    yield from _in_turn([of_failure(check, f) for f in broken[check]] for check in broken)


def _summary(verdict: Verdict) -> Iterator[Block]:
    yield Heading(log_line(f"{verdict.gate}: {verdict.status}"), 1, _TONES[verdict.status])
    if verdict.error:
        yield Note(f"No answer: {log_line(verdict.error)}")
    if verdict.details:
        yield Verbatim(verdict.details)
    if verdict.checks:
        yield Note(f"{size_of(verdict)}.")
    yield from checks_report(verdict.checks, verdict.remarks, most=10)
