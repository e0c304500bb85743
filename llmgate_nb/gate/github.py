"""On GitHub Actions: annotations at the failing rows, and a step summary."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path

from ..cases.read import Patterns, lines_of
from ..common.errors import LlmgateError, count, one_line
from ..common.files import relative
from ..common.jsontext import clip
from .check_result import Failure
from .file import read_header
from .outputs import case_files
from .terminal import SHOWN_FAILURES, cells, log_line, shown_checks
from .verdict import Verdict

_MOST_ANNOTATIONS = 10  # GitHub drops a step's others.
_MOST_BYTES = 1 << 20  # And a longer summary whole.
_CUT = (
    b"\n**GitHub allows a summary 1 MiB, so this one stops here. The step's log has the rest.**\n"
)
_ALL_FAILURES = "`llmgate-nb gate GATE --failures FILE` lists them all"


def is_running() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def report(verdicts: Mapping[Path, Verdict], cases: Patterns | None) -> None:
    if is_running():
        each = [_annotations(gate, verdict, cases) for gate, verdict in verdicts.items()]
        lines = list(islice(_in_turn(each), _MOST_ANNOTATIONS))
        if (more := sum(map(_problems, verdicts.values())) - len(lines)) > 0:
            message = (
                f"GitHub shows {_MOST_ANNOTATIONS}, and there are {more:,} more; {_ALL_FAILURES}"
            )
            lines.append(annotation("notice", message, title="More failures"))
        for line in lines:
            print(line)
    add_to_summary(line for verdict in verdicts.values() for line in _summary(verdict))


def annotation(level: str, message: str, **properties: object) -> str:
    def escaped(text: object, signs: str) -> str:
        return re.sub(f"[{signs}]", lambda sign: f"%{ord(sign[0]):02X}", one_line(str(text)))

    named = ",".join(f"{key}={escaped(value, '%:,')}" for key, value in properties.items())
    return f"::{level} {named}::{escaped(message, '%')}"


def in_workspace(path: Path) -> str:
    return relative(path, os.environ.get("GITHUB_WORKSPACE") or ".")


def text(words: object) -> str:
    """Markdown that shows as typed."""
    return re.sub(r"([\\`*_\[\]<>|~&#$!@:])", r"\\\1", one_line(clip(str(words), 600)))


def table(rows: Sequence[Sequence[object]]) -> list[str]:
    lines = [f"| {' | '.join(map(text, row))} |" for row in rows]
    return [lines[0], "|---" * len(rows[0]) + "|", *lines[1:], ""]


def add_to_summary(lines: Iterable[str]) -> None:
    """It is an extra: a verdict stands without it."""
    if name := os.environ.get("GITHUB_STEP_SUMMARY"):
        with suppress(OSError), Path(name).open("ab") as file:
            for line in lines:
                data, room = f"{line}\n".encode(), _MOST_BYTES - file.tell() - len(_CUT)
                if len(data) > room:
                    if room >= 0:
                        file.write(_CUT)
                    break
                file.write(data)


def _fenced(lines: Sequence[str]) -> str:
    """One piece, so that a cut leaves no block open. No run of backticks in it can end the block."""
    body = "\n".join(one_line(clip(line, 2000)) for line in lines)
    longest = max(map(len, re.findall("`+", body)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}text\n{body}\n{fence}\n"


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
    broken = {c.id: c.failures[:_MOST_ANNOTATIONS] for c in verdict.checks if c.status != "pass"}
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


def _summary(verdict: Verdict) -> Iterator[str]:
    sign = {"pass": "✅", "fail": "❌", "error": "⚠️"}[verdict.status]
    yield f"## {sign} {text(verdict.gate)}: {verdict.status}\n"
    if verdict.error:
        yield f"No answer: {text(log_line(verdict.error))}\n"
    if verdict.details:
        yield _fenced(verdict.details)
    if checks := shown_checks(verdict.checks):
        yield f"{count(verdict.cases, 'case')}, {count(len(verdict.checks), 'check')}.\n"
        yield from table(cells(checks))
    if others := len(verdict.checks) - len(checks):
        yield f"Not shown: {count(others, 'check')}; `llmgate-nb gate GATE --json FILE` lists them all.\n"
    for check in checks:
        if check.status != "pass":
            yield f"### {text(check.id)}\n"
            failures = [(log_line(f.case), f.reason) for f in check.failures[: 2 * SHOWN_FAILURES]]
            yield from table([("case", "reason"), *failures])
            if more := check.problems - len(failures):
                yield f"And {more:,} more; {_ALL_FAILURES}.\n"
        yield from (
            f"Note on {text(check.id)}: {text(log_line(remark))}.\n" for remark in check.remarks
        )
    yield from (f"Note: {text(log_line(remark))}.\n" for remark in verdict.remarks)
