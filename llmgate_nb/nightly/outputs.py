"""Tonight's cases: fresh from the app, given, or those that are committed."""

from pathlib import Path
from typing import NamedTuple

from ..cases.case import Case, with_ids
from ..cases.read import read_cases
from ..common import modules
from ..common.errors import LlmgateError
from ..common.jsontext import fingerprint
from ..gate.file import Gate
from ..gate.recipe import read_recipe
from ..gate.run import case_files
from ..gate.stamp import file_hash, origins
from ..integrations.load import load
from ..record.record import record
from ..study.frozen import frozen_file, lowest
from .history import Source
from .settings import Settings


class Outputs(NamedTuple):
    source: Source
    cases: list[Case]
    sources: str | None  # A hash of what shaped them, where that is known.


def committed(gate: Gate) -> list[Case]:
    return with_ids(read_cases(case_files(gate.header, gate.folder, None), gate.header.columns))


def outputs(options: Settings, gate: Gate, out: Path) -> Outputs:
    redact = options.redact
    redact = modules.load(redact, Path()) if isinstance(redact, str) else redact
    if options.cases is not None:
        columns = gate.header.columns if isinstance(options.cases, str) else None
        return Outputs("given", with_ids(load(options.cases, columns=columns, redact=redact)), None)
    if not options.record:
        files = case_files(gate.header, gate.folder, None).values()
        cases = load(committed(gate), redact=redact)
        return Outputs("committed", list(cases), fingerprint(list(map(file_hash, files))))
    if not gate.header.recording:
        raise LlmgateError(
            f"the gate {gate.name} names no `recording`, so there is no recipe to run"
        )
    recipe = read_recipe(gate.folder / gate.header.recording)
    if not (made := record(recipe, to=out / "recorded.jsonl")).cases - len(made.crashes):
        raise LlmgateError(f"the app crashed on every input: {min(made.crashes.values())}")
    return Outputs(
        "recorded", list(load(out / "recorded.jsonl", redact=redact)), fingerprint(origins(recipe))
    )


def frozen(advisory: Path, gate: Gate, size: int) -> tuple[list[Case], list[str]]:
    """The cases that show whether a judge has changed, and remarks on them."""
    path = frozen_file(advisory)
    if not size:
        return [], [
            "No frozen set is judged, so a change in a judge would pass for one in the app."
        ]
    if path.exists():
        return lowest(list(load(path)), size), []
    if not (gate.header.cases or gate.header.recording):
        return frozen(advisory, gate, 0)
    remark = f"There is no {path.name}, so the frozen set comes from the recording, and starts anew when that changes."
    return lowest([case for case in committed(gate) if case.output is not None], size), [remark]
