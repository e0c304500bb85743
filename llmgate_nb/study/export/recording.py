"""Which file of cases an exported gate reads."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ...cases.case import Case, RowNumber, to_row
from ...cases.loaded import Cases, Source
from ...cases.read import find_files, read_cases
from ...common.errors import LlmgateError, count
from ...common.files import StrPath, relative
from ...common.jsontext import as_text, fingerprint
from ...gate.file import stem


class Recording(NamedTuple):
    cases: list[Case]
    patterns: list[str]  # Relative to the gate.
    columns: Mapping[str, str]
    to_write: Path | None
    notes: list[str]


def choose(gate: Path, loaded: Cases, corrected: Cases, named: StrPath | None) -> Recording:
    """The file that the user names, or the study's own if a gate can use it, or else a new copy."""
    source = loaded.source
    if named is not None and (
        Path(named).exists() or Path(named).suffix != ".jsonl" or "*" in str(named)
    ):
        same = source and find_files(named, Path()) == find_files(source.patterns, Path())
        return _existing(
            gate, Source([Path(named)], source.columns if source and same else {}), corrected
        )
    if named is None and source and not any(isinstance(case.id, RowNumber) for case in loaded):
        recording = _existing(gate, source, corrected)
        if recording.cases != [replace(case, label=None) for case in loaded]:
            raise LlmgateError(
                f"{relative(source.patterns[0])} has changed since it was loaded; load it again"
            )
        return recording
    target = gate.with_name(f"{stem(gate)}.cases.jsonl") if named is None else Path(named)
    note = f"The gate reads a copy of the cases, {relative(target)}. Commit it, and write new outputs there."
    return Recording(_with_ids(corrected), [relative(target, gate.parent)], {}, target, [note])


def json_lines(cases: Sequence[Case]) -> str:
    return "".join(as_text(to_row(case)) + "\n" for case in cases)


def _existing(gate: Path, source: Source, corrected: Cases) -> Recording:
    cases = list(read_cases(find_files(source.patterns, Path()), source.columns))
    right = {case.id: case for case in corrected}
    outdated = sum(
        case.id in right
        and case.input == right[case.id].input
        and case.expected != right[case.id].expected
        for case in cases
    )
    notes = [
        f"The gate reads `expected` from its file, which lacks the study's correction of {count(outdated, 'case')}."
    ]
    patterns = [relative(pattern, gate.parent) for pattern in source.patterns]
    return Recording(cases, patterns, source.columns, None, notes if outdated else [])


def _with_ids(cases: Cases) -> list[Case]:
    """An id made from the input outlives a new recording and a new order."""
    seen: Counter[str] = Counter()
    named = []
    for case in cases:
        if isinstance(case.id, RowNumber):
            asked = [case.input, case.contexts] if case.input is not None else case.output
            name = f"c-{fingerprint(asked)[:10]}"
            seen[name] += 1
            case = replace(case, id=name if seen[name] == 1 else f"{name}-{seen[name]}")
        named.append(case)
    return named
