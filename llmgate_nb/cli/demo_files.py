"""Copies of the demo's files: the user's own, and one for each small change to the app."""

import shutil
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from difflib import unified_diff
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from msgspec.structs import replace

from ..cases.read import find_files, read_cases
from ..common.files import naming, notebooks_folder, read_text, relative, write_atomically
from ..gate.file import gate_text, read_gate
from ..study.advisory import advisory_path
from ..study.export.case_file import json_lines

APP = "support_app"


class Change(NamedTuple):
    name: str
    title: str
    file: str
    old: str
    new: str
    exit_code: int  # What the gate should answer.

    def before(self) -> str:
        return (notebooks_folder() / APP / self.file).read_text("utf-8")

    def after(self) -> str:
        return self.before().replace(self.old, self.new)

    def diff(self) -> str:
        lines = unified_diff(self.before().splitlines(), self.after().splitlines(), n=1)
        _old_name, _new_name, _line_numbers, *changed = lines
        return "\n".join([f"notebooks/{APP}/{self.file}", *changed])


CHANGES = (
    Change(
        name="refactor",
        title="A refactor stays green: the gate runs the new code on the recorded calls",
        file="text.py",
        old="""    return {"role": "user", "content": f"Passage: {passage}\\nTicket: {ticket}"}""",
        new="""    lines = [f"Passage: {passage}", f"Ticket: {ticket}"]
    return {"role": "user", "content": "\\n".join(lines)}""",
        exit_code=0,
    ),
    Change(
        name="bug",
        title="A bug turns it red: this repair of single-quoted JSON also hits apostrophes",
        file="text.py",
        old="    return reply.removeprefix(",
        new="""    reply = reply.replace("'", '"')
    return reply.removeprefix(""",
        exit_code=1,
    ),
    Change(
        name="prompt",
        title="A prompt edit asks for a new recording: the model has never seen this request",
        file="prompt.yaml",
        old="You are the support assistant",
        new="You are the warm and chatty support assistant",
        exit_code=2,
    ),
)


@contextmanager
def changed_copy(change: Change, gate: Path) -> Iterator[Path]:
    """Work in a temporary copy of the app that has the change, and give the gate's path there.

    So an interrupted demo leaves no edit behind. The copy is of the app as it was shipped,
    because the user may have edited the lines that the change replaces.
    """
    with TemporaryDirectory() as scratch:
        notebooks, copied_gate = Path(scratch, "notebooks"), Path("exports", gate.name)
        copy_missing(notebooks_folder(), notebooks)
        (notebooks / APP / change.file).write_text(change.after(), "utf-8")
        write_atomically(scratch / copied_gate, read_text(gate, relative(gate)))
        with chdir(scratch):
            yield copied_gate


def gate_on(gate: Path, cases: Path, folder: Path) -> Path:
    """A copy of the gate and its advisory file in `folder`, as a branch with these cases has them."""
    copy, (_, _, header, checks) = folder / gate.name, read_gate(gate)
    header = replace(header, cases="cases.jsonl", recording=None)
    # The demo's times are not the model's, so they are left out.
    untimed = [replace(case, extra={}) for case in read_cases(find_files(cases, Path()), {})]
    write_atomically(folder / "cases.jsonl", json_lines(untimed))
    write_atomically(advisory_path(copy), read_text(advisory_path(gate), "the advisory file"))
    write_atomically(copy, gate_text(header, checks))
    return copy


def copy_missing(source: Path, target: Path) -> None:
    for path in source.rglob("*"):
        copy = target / path.relative_to(source)
        is_cached = path.parent.name in ("__pycache__", ".ipynb_checkpoints")
        if path.is_file() and not copy.exists() and not is_cached:
            with naming(copy):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
