"""Make room for the files that a run writes, without harming one that it reads."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..cases.read import Patterns, find_files
from ..common.errors import LlmgateError
from ..common.files import naming
from ..common.yaml_nodes import Node, read
from ..recording.recipe import read_recipe
from .baseline.file import baseline_path
from .file import read_header


def clear(targets: Sequence[Path], gates: Sequence[Path], cases: Patterns | None) -> None:
    """Empty each target, so that an earlier run's report cannot pass for this one's."""
    taken = {gate.resolve() for gate in gates}
    if any(target.is_file() and target.stat().st_size for target in targets):
        taken |= {path.resolve() for path in _inputs(gates, cases)}
    problems = []
    for target in targets:
        try:
            # `--json exports/*.gate.yaml` would write over the first gate, and skip it.
            if target.suffix.lower() in (".yaml", ".yml", ".py"):
                raise LlmgateError(
                    f"{target} looks like a gate or code; --json, --junit and --failures each take a file to write"
                )
            if target.is_file() and target.resolve() in taken:
                raise LlmgateError(
                    f"{target}: this run reads or already writes that file; name another"
                )
            taken.add(target.resolve())
            with naming(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(b"")
        except LlmgateError as error:
            problems.append(error)
    if problems:
        raise problems[0]


def _inputs(gates: Sequence[Path], cases: Patterns | None) -> list[Path]:
    """Those that can be found, even in a faulty gate. Its faults are for the run to report."""
    patterns = [] if cases is None else [(cases, Path())]
    for gate in gates:
        patterns.append((baseline_path(gate), Path()))
        with suppress(LlmgateError):
            if named := read_header(gate)[1].recording:
                recipe = read_recipe(gate.parent / named)
                files = recipe.input_files() | recipe.source_files()
                own = (recipe.stamp, recipe.cases, recipe.calls)
                patterns += [(file, Path()) for file in (*own, *files.values())]
        with suppress(LlmgateError):
            patterns += [(name, gate.parent) for name in _file_names(read(gate, gate.name))]
    found: list[Path] = []
    for pattern, folder in patterns:
        with suppress(LlmgateError):
            found += find_files(pattern, folder).values()
    return found


def _file_names(node: Node, key: str = "") -> Iterator[str]:
    if isinstance(node.value, dict):
        for name, child in node.value.items():
            yield from _file_names(child, name)
    elif isinstance(node.value, list):
        for child in node.value:
            yield from _file_names(child, key)
    elif key in ("cases", "value_file"):
        yield node.value
