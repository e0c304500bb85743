"""Tonight's cases: fresh from the app, given, or those that are committed."""

from pathlib import Path
from typing import NamedTuple

from ..cases.case import Case, with_ids
from ..cases.read import read_cases
from ..common.errors import LlmgateError
from ..common.files import write_atomically
from ..common.jsontext import fingerprint
from ..gate.file import Gate
from ..gate.outputs import case_files
from ..integrations.load import load
from ..integrations.redact import Redact
from ..recording.recipe import read_recipe
from ..recording.record import fresh_rows
from ..recording.replay.record import fresh_run
from ..recording.stamp import file_hash, origins
from ..study.advisory import frozen_file, stable_sample
from ..study.export.case_file import json_lines
from .history import OutputSource
from .settings import Settings


class Outputs(NamedTuple):
    source: OutputSource
    cases: list[Case]
    sources: str | None  # A hash of what shaped them, where that is known.


def committed(gate: Gate, redact: Redact | None) -> list[Case]:
    files = case_files(gate.header, gate.folder, None)
    return list(load(with_ids(read_cases(files, gate.header.columns)), redact=redact))


def outputs(options: Settings, gate: Gate, out: Path, redact: Redact | None) -> Outputs:
    if options.cases is not None:
        columns = gate.header.columns if isinstance(options.cases, str) else None
        return Outputs("given", with_ids(load(options.cases, columns=columns, redact=redact)), None)
    if not options.record:
        files = case_files(gate.header, gate.folder, None).values()
        return Outputs(
            "committed", committed(gate, redact), fingerprint(list(map(file_hash, files)))
        )
    if not gate.header.recording:
        raise LlmgateError(
            f"the gate {gate.name} names no `recording`, so there is no recipe to run"
        )
    recipe = read_recipe(gate.folder / gate.header.recording)
    if recipe.keys.replay:
        # The gate makes a pull request record again if it changes a request or an output.
        shaping = [file_hash(path) for path in (recipe.calls, recipe.cases) if path.exists()]
        sources = fingerprint([origins(recipe), shaping])
        # The report is uploaded, and `redact` cannot reach into the calls.
        rows = fresh_run(recipe, None if redact else out / "recorded.calls.jsonl")
    else:
        sources, rows = fingerprint(origins(recipe)), fresh_rows(recipe)
    cases = list(load(rows, redact=redact))
    write_atomically(out / "recorded.jsonl", json_lines(cases))
    return Outputs("recorded", cases, sources)


def frozen(
    advisory: Path, gate: Gate, size: int, redact: Redact | None
) -> tuple[list[Case], list[str]]:
    """The cases that show whether a judge has changed, and remarks on them."""
    path = frozen_file(advisory)
    if not size:
        return [], [
            "No frozen set is judged, so a change in a judge would pass for one in the app."
        ]
    if path.exists():
        return stable_sample(list(load(path, redact=redact)), size), []
    if not (gate.header.cases or gate.header.recording):
        return frozen(advisory, gate, 0, redact)
    remark = f"There is no {path.name}, so the frozen set comes from the recording, and starts anew when that changes."
    answered = [case for case in committed(gate, redact) if case.output is not None]
    return stable_sample(answered, size), [remark]
