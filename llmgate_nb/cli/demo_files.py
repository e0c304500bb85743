"""Copies of the demo's files: the user's own, and one for each small change to the app."""

import shutil
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from difflib import unified_diff
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ..common.files import naming, notebooks_folder, read_text, relative, write_atomically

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


def copy_missing(source: Path, target: Path) -> None:
    for path in source.rglob("*"):
        copy = target / path.relative_to(source)
        is_cached = path.parent.name in ("__pycache__", ".ipynb_checkpoints")
        if path.is_file() and not copy.exists() and not is_cached:
            with naming(copy):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
