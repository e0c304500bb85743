"""NAME.baseline.jsonl: a line for the format, one for each check, and one for each of its inputs."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Final, NamedTuple

from msgspec import Meta, Struct

from ...common.errors import LlmgateError
from ...common.files import relative
from ...common.json_lines import Head, JsonLines, MergeConflict, as_lines
from ..file import stem
from .counts import CheckRecord, InputRecord
from .exact import Passes

FORMAT: Final = 1
_MOST_SAMPLES = 100_000  # Of one input. The exact test would take minutes for more.


class Baseline(NamedTuple):
    checks: Mapping[str, CheckRecord]  # By check id.
    # For messages: the file, and the command that writes it.
    name: str = "the baseline"
    accept: str = "llmgate-nb accept GATE"


class _Line(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """With no `input`, the line stands for the check itself."""

    check: str
    input: str | None = None
    passed: Annotated[int, Meta(ge=0)] | None = None
    of: Annotated[int, Meta(ge=1, le=_MOST_SAMPLES)] | None = None
    hash: str


def baseline_path(gate: Path) -> Path:
    return gate.with_name(f"{stem(gate)}.baseline.jsonl")


def accept_command(gate: Path) -> str:
    return f"llmgate-nb accept {shlex.quote(relative(gate))}"


def read_baseline(gate: Path) -> Baseline:
    """The baseline beside a gate. If there is no file it holds no check, and so passes none."""
    path, accept = baseline_path(gate), accept_command(gate)
    repair = f"restore the file, or delete it and run: {accept}"
    file = JsonLines(path, "a baseline", FORMAT, path.name, repair)
    hashes: dict[str, str] = {}
    inputs: dict[str, dict[str, InputRecord]] = {}
    try:
        lines = list(file.lines(both_sides=False))
    except MergeConflict as error:
        raise LlmgateError(f"{error}; keep either side, then run: {accept}") from None
    for line in file.below_head(lines):
        try:
            _take(file.read(line, _Line), hashes, inputs)
        except ValueError as error:
            raise file.damaged(line.number, error) from None
    checks = {name: CheckRecord(hashes[name], inputs.get(name, {})) for name in hashes}
    return Baseline(checks, path.name, accept)


def _take(line: _Line, hashes: dict[str, str], inputs: dict[str, dict[str, InputRecord]]) -> None:
    if line.input is None:
        if line.check in hashes or line.of or line.passed is not None:
            raise ValueError("it names no input")
        hashes[line.check] = line.hash
        return
    if line.passed is None or line.of is None or line.passed > line.of:
        raise ValueError("`passed` must be a number from 0 to `of`")
    own = inputs.setdefault(line.check, {})
    if line.input in own:
        raise ValueError(f"input {line.input} is repeated")
    own[line.input] = InputRecord(Passes(line.passed, line.of), line.hash)


def baseline_text(checks: Mapping[str, CheckRecord]) -> str:
    lines: list[Struct] = [Head(FORMAT)]
    for check, record in sorted(checks.items()):
        lines.append(_Line(check=check, hash=record.hash))
        for name, (passes, question) in sorted(record.inputs.items()):
            if passes.samples > _MOST_SAMPLES:
                raise LlmgateError(
                    f"group {name} has {passes.samples:,} cases, and a baseline allows "
                    f"{_MOST_SAMPLES:,}; give each input its own `group`, or use a floor"
                )
            lines.append(
                _Line(
                    check=check, input=name, passed=passes.passed, of=passes.samples, hash=question
                )
            )
    return as_lines(lines).decode()
