"""A gate with all that it reads, as it is now or as it was at a commit."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ..cases.case import with_ids
from ..checks.python import Python
from ..common.errors import LlmgateError
from ..gate.baseline.counts import CheckRecord
from ..gate.baseline.file import read_baseline
from ..gate.file import read_gate
from ..gate.outputs import gate_cases
from ..recording.imports import files_of_module
from ..recording.recipe import read_recipe
from ..recording.replay.calls import CaseCalls
from ..recording.replay.calls_file import read_calls
from ..recording.stamp import Stamp, file_hash, read_stamp


class Version:
    def __init__(self, path: Path) -> None:
        self.path, gate = path, read_gate(path)
        self.header, self.checks, recording = gate.header, gate.checks, gate.header.recording
        self.recipe = read_recipe(gate.folder / recording) if recording else None
        cases = with_ids(gate_cases(gate)) if gate.header.cases or recording else []
        self.cases = {case.id: case for case in cases}
        self.inputs = {case.id: case for case in self.recipe.inputs()} if self.recipe else {}
        self.stamp: Stamp | None = None
        with suppress(LlmgateError):  # That is for the gate to report.
            self.stamp = self.recipe and read_stamp(self.recipe)
        self.baseline: Mapping[str, CheckRecord] = {}
        if any(check.baseline for check in self.checks):
            with suppress(LlmgateError):  # And so is this.
                self.baseline = read_baseline(path).checks
        self.calls: Mapping[str, CaseCalls] = {}
        if self.recipe and self.recipe.keys.replay:
            with suppress(LlmgateError):  # And this.
                self.calls = read_calls(self.recipe.calls)
        # For each `python` check's value, the hashes of its module and of what that imports.
        self.code = {
            check.value: {
                name: file_hash(file)
                for name, file in files_of_module(check.value, gate.folder).items()
            }
            for check in self.checks
            if isinstance(check, Python)
        }


@contextmanager
def checked_out(ref: str) -> Iterator[tuple[Path, Path]]:
    """The repository's top folder, and a copy of it at `ref`. The user's index is not touched."""
    top = Path(_git("rev-parse", "--show-toplevel"))
    with TemporaryDirectory() as scratch:
        copy, index = Path(scratch, "base"), {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        try:
            tree = _git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{tree}}")
        except LlmgateError:
            raise LlmgateError(
                f"git knows no commit {ref}; a shallow clone must fetch it first"
            ) from None
        _git("read-tree", tree, **index)
        _git("-C", str(top), "checkout-index", "--all", f"--prefix={copy.as_posix()}/", **index)
        (copy / ".git").mkdir(parents=True)  # Where the search for modules ends.
        yield top, copy


def _git(*arguments: str, **environment: str) -> str:
    try:
        run = subprocess.run(["git", *arguments], capture_output=True, env=os.environ | environment)
    except OSError as error:
        raise LlmgateError(f"--base needs git: {error}") from None
    if run.returncode:
        raise LlmgateError(f"git: {os.fsdecode(run.stderr).strip()}")
    return os.fsdecode(run.stdout).strip()
