"""Load several recordings of the same inputs, although they use the same ids."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from ..cases.case import Case, RowNumber
from ..cases.columns import Columns
from ..cases.inputs import given_name
from ..cases.read import all_names, find_files
from ..cases.rows import json_lines
from ..cases.variants import named_after_file, variant_of, with_variant_in_id
from ..common.errors import LlmgateError, some
from ..common.files import naming

# `record` keeps these beside its recordings, where a glob such as app.*.jsonl finds them too.
_BESIDE_RECORDINGS = (".inputs.jsonl", ".calls.jsonl")


def files_of_cases(patterns: Sequence[Path], mapped: Mapping[str, str]) -> dict[str, Path]:
    """The files that the patterns name, less the inputs and calls that a glob took in."""
    files, columns = find_files(patterns, Path()), Columns(mapped, labels=False)

    def is_stray(name: str, path: Path) -> bool:
        if path in patterns or not path.name.endswith(_BESIDE_RECORDINGS):
            return False
        with naming(name):
            return not columns.names_output(all_names(json_lines, path))

    if kept := {name: path for name, path in files.items() if not is_stray(name, path)}:
        return kept
    raise LlmgateError(
        f"{some(files)}: no `output` column, and no other file matches; run `llmgate-nb record` first"
    )


def repeats_an_id(cases: Sequence[Case]) -> bool:
    return len({case.id for case in cases}) < len(cases)


def as_variants(recordings: Mapping[str, Sequence[Case]]) -> list[Case] | None:
    """The cases of all the files, each with its variant in its id. None if an id is truly repeated."""
    unnamed = [name for name, cases in recordings.items() if not all(map(variant_of, cases))]
    for name in unnamed:
        others = [cases for other, cases in recordings.items() if other != name]
        if not any(_is_another_recording(recordings[name], other) for other in others):
            return None
    names = _short_names(list(recordings))
    together = [
        with_variant_in_id(named_after_file(case, names[name]))
        for name, cases in recordings.items()
        for case in cases
    ]
    return None if repeats_an_id(together) else together


def _is_another_recording(cases: Sequence[Case], others: Sequence[Case]) -> bool:
    """Unlike a copy of the file, or a second part that overlaps it or numbers its rows again."""
    by_id = {case.id: case for case in others if not isinstance(case.id, RowNumber)}
    pairs = [(case, by_id[case.id]) for case in cases if case.id in by_id]
    same_question = sum(_ask_the_same(*pair) for pair in pairs)
    most_are_shared = 2 * same_question > min(len(cases), len(others))
    return most_are_shared and any(case != other for case, other in pairs)


def _ask_the_same(case: Case, other: Case) -> bool:
    if given_name(case) and given_name(other):
        return given_name(case) == given_name(other)
    if case.input is None and other.input is None:  # Then only these show a second recording.
        return (variant_of(case), case.get("model")) != (variant_of(other), other.get("model"))
    return bool(case.input == other.input)


def _short_names(files: Sequence[str]) -> dict[str, str]:
    """app.small.jsonl beside app.large.jsonl is `small`, and app.jsonl beside them is `app`."""
    stems = {file: Path(file).stem for file in files}
    columns = zip(*(stem.split(".") for stem in stems.values()), strict=False)
    shared = len(list(takewhile(lambda parts: len(set(parts)) == 1, columns)))
    names = {file: ".".join(stem.split(".")[shared:]) or stem for file, stem in stems.items()}
    uses = Counter(names.values())
    for file, name in names.items():
        if uses[name] > 1:  # Such as old/app.jsonl and new/app.jsonl.
            names[file] = file
    return names
