"""A study's judgements, as text that git merges.

Each run of a judge writes a new file in `judgements/`, and so does each new definition of a judge.
No file is changed afterwards, so two branches never conflict. The files are read in the order of
the numbers that start their names.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, Final, NamedTuple

from filelock import BaseFileLock, FileLock, Timeout
from msgspec import Struct
from msgspec.structs import asdict, replace

from ...common import progress
from ...common.errors import one_line
from ...common.files import file_state, naming, write_atomically
from ...common.formats import read_stored
from ...common.json_lines import JsonLines, append_lines, as_lines
from ...common.model_settings import may_share
from ...judges.base import Judgement, NamedJudge, judge_key, server_of
from ...judges.registry import from_keys, judge_keys
from ...migrations import judgements_1
from ...statistics.scores import JudgementKey

FORMAT: Final = 3
_FOLDER = "judgements"
Answers = list[tuple[JudgementKey, Judgement]]
Batch = Iterable[tuple[JudgementKey, Judgement]]


class _FirstLine(Struct, kw_only=True, omit_defaults=True):
    format: int
    defines: dict[str, Any] | None = None  # A judge, as the advisory file has it.
    removes: str | None = None  # A judge's id.
    judgements_of: str | None = None  # A judge's key.
    # If the environment named the model's address: a hash of it, and the id of the judge that asked.
    server: str | None = None
    asked_by: str | None = None
    # For an import: the files that were there before it, whose answers to its questions it replaces.
    replaces: list[str] = []


class _Line(Struct, omit_defaults=True):
    content: str
    repeat: int
    judgement: Judgement
    variant: str = ""
    same_prompt: bool = False  # As the last line with this content and variant.


class StoredJudgements(NamedTuple):
    current: dict[JudgementKey, Judgement]
    # Two branches answered the same question. These lost to the answer that is in `current`.
    duplicates: Answers


class JudgementStore:
    """Several notebooks may share the folder. Reading never writes to it."""

    def __init__(self, study_folder: Path) -> None:
        self._study_folder = study_folder
        self._first_lines: dict[Path, _FirstLine] = {}
        self._lines: dict[Path, tuple[object, Answers]] = {}
        self.judges()  # A newer or damaged store is refused before anything is paid for.

    def state(self) -> object:
        """It changes whenever something is stored."""
        return [(path, file_state(path)) for path in stored_files(self._study_folder)]

    def judges(self) -> dict[str, NamedJudge]:
        """The latest definition under each id."""
        latest = {str(keys.get("id")): keys for keys in self._definitions()}
        return {name: from_keys(latest[name]) for name in sorted(latest)}

    def history(self, name: str) -> list[NamedJudge]:
        """Every definition that the id has had, oldest first."""
        return [from_keys(keys) for keys in self._definitions() if keys.get("id") == name]

    def _definitions(self) -> list[dict[str, Any]]:
        found = list(judgements_1.definitions(self._study_folder))
        for first in self._files().values():
            if first.defines:
                found.append(first.defines)
            elif first.removes:
                found = [keys for keys in found if keys.get("id") != first.removes]
        return found

    def define(self, judge: NamedJudge) -> None:
        keys, known = judge_keys(judge), self.judges().get(judge.id)
        if known is None or judge_keys(known) != keys:
            self.new_file(judge, _FirstLine(format=FORMAT, defines=keys))

    def remove(self, judge: NamedJudge) -> None:
        """Its judgements stay, and count again for a judge with the same settings."""
        self.new_file(judge, _FirstLine(format=FORMAT, removes=judge.id))

    def _last_server(self, judge: NamedJudge) -> str | None:
        """The one that this judge last asked, or else the one that its twin under another id did."""
        name = judge_key(judge)
        runs = [run for run in self._files().values() if run.judgements_of == name and run.server]
        runs = [run for run in runs if run.asked_by == judge.id] or runs
        return runs[-1].server if runs else None

    def note_server(self, judge: NamedJudge) -> None:
        """After a run that may have found all stored: from now on, `read` shows today's server."""
        last, now = self._last_server(judge), server_of(judge)
        if not may_share(last, now) and self.answered(judge):
            self.new_file(judge, _start_of_run(judge))

    def read(self, judge: NamedJudge, server: str | None = None) -> StoredJudgements:
        """Those of one server, by default the last that was asked.

        An answer beats a failure. Of two answers the first counts.
        """
        name, server = judge_key(judge), server or self._last_server(judge)
        files: list[tuple[str, list[str], Answers]] = [
            (path.name, [], judgements_1.judgements(path, file_state(path), name))
            for path in judgements_1.databases(self._study_folder)
        ]
        files += [
            (path.name, first.replaces, self._judgements_in(path))
            for path, first in self._files().items()
            if first.judgements_of == name and may_share(first.server, server)
        ]
        every = [answer for _, _, answers in files for answer in answers]
        stored = StoredJudgements(dict(every), [])
        if len(stored.current) == len(every):  # As usual, no question was answered twice.
            return stored
        answers = defaultdict[JudgementKey, list[tuple[str, Judgement]]](list)  # With their files.
        for file, replaces, own in files:
            for key, judgement in own:
                kept = [old for old in answers[key] if old[0] not in replaces]
                answers[key] = [*kept, (file, judgement)]
        for key, found in answers.items():
            good = [judgement for _, judgement in found if judgement.status == "ok"]
            stored.current[key] = good[0] if good else found[-1][1]
            stored.duplicates.extend((key, other) for other in good[1:] if other != good[0])
        return stored

    def answered(self, judge: NamedJudge) -> set[JudgementKey]:
        """The questions that a run would not ask again."""
        stored = self.read(judge, server_of(judge)).current
        return {key for key, found in stored.items() if found.status == "ok"}

    @contextmanager
    def turn(self, judge: NamedJudge) -> Iterator[None]:
        """Notebooks take turns with a judge, so that no call is paid for by both."""
        folder = self._study_folder / ".locks"
        if not folder.exists():
            write_atomically(folder / ".gitignore", "*\n")
        lock = FileLock(folder / judge_key(judge))
        with naming(folder):
            try:
                lock.acquire(blocking=False)
            except Timeout:
                waiting = f"{judge.id}: waiting for another notebook that is running it"
                progress.announce(one_line(waiting))
                _wait_for(lock)
        try:
            yield
        finally:
            lock.release()

    def replace_with(self, judge: NamedJudge, judgements: Batch) -> None:
        """Store all or none, in the place of any earlier answers to their questions."""
        if lines := _as_lines(judgements, {}):
            name = judge_key(judge)
            seen = [path for path, first in self._files().items() if first.judgements_of == name]
            replaces = [path.name for path in (*judgements_1.databases(self._study_folder), *seen)]
            first = _FirstLine(format=FORMAT, judgements_of=name, replaces=replaces)
            self.new_file(judge, first, lines)

    def new_file(self, judge: NamedJudge, first: _FirstLine, lines: bytes = b"") -> Path:
        number = max(map(_number, self._files()), default=0) + 1
        hint = re.sub(r"\W+", "-", judge.id, flags=re.ASCII).strip("-")[:30] or "judge"
        path = self._study_folder / _FOLDER / f"{number:04}-{hint}-{os.urandom(4).hex()}.jsonl"
        write_atomically(path, as_lines([first]) + lines)
        return path

    def _files(self) -> dict[Path, _FirstLine]:
        paths = _text_files(self._study_folder)
        for path in paths:
            if path not in self._first_lines:
                with naming(path), path.open(encoding="utf-8-sig") as file:
                    self._first_lines[path] = read_stored(
                        file.readline(), _FirstLine, FORMAT, path, "a file of judgements"
                    )
        return {path: self._first_lines[path] for path in paths}

    def _judgements_in(self, path: Path) -> Answers:
        state = file_state(path)
        if path not in self._lines or self._lines[path][0] != state:
            self._lines[path] = state, list(_read_lines(path))
        return self._lines[path][1]


class RunWriter:
    """Stores the judgements of one run as they come. Threads must take turns with it."""

    def __init__(self, store: JudgementStore, judge: NamedJudge) -> None:
        self._store, self._judge = store, judge
        self._path: Path | None = None
        self._prompts: dict[tuple[str, str], Any] = {}

    def write(self, judgements: Batch) -> None:
        """On disk when this returns."""
        # The file may be gone, as git takes it away when the user switches branch meanwhile.
        path, self._path = self._path, None  # After a failed write, too, a new file is started.
        if path and path.exists():
            append_lines(path, _as_lines(judgements, self._prompts))
        else:
            self._prompts.clear()
            first = _start_of_run(self._judge)
            path = self._store.new_file(self._judge, first, _as_lines(judgements, self._prompts))
        self._path = path


def _start_of_run(judge: NamedJudge) -> _FirstLine:
    server = server_of(judge)
    return _FirstLine(
        format=FORMAT, judgements_of=judge_key(judge), server=server, asked_by=server and judge.id
    )


def _wait_for(lock: BaseFileLock) -> None:
    while not lock.is_locked:
        progress.report()  # The workbench may stop it here.
        with suppress(Timeout):
            lock.acquire(timeout=0.2)


def stored_files(study_folder: Path) -> list[Path]:
    return [*judgements_1.databases(study_folder), *_text_files(study_folder)]


def _text_files(study_folder: Path) -> list[Path]:
    paths = study_folder.glob(f"{_FOLDER}/[!.]*.jsonl")
    return sorted(paths, key=lambda path: (_number(path), path.name))


def _number(path: Path) -> int:
    start = path.name.partition("-")[0]
    return int(start) if start.isdecimal() else 0


def _as_lines(judgements: Batch, prompts: dict[tuple[str, str], Any]) -> bytes:
    """Repeats share a prompt, which is most of a judgement's size, so it is written once."""
    lines = []
    for key, judgement in judgements:
        cells = {name: cell for name, cell in asdict(judgement).items() if cell is not None}
        cells["reason"] = judgement.reason.encode(errors="replace").decode()
        line: dict[str, Any] = {"content": key.content, "repeat": key.repeat}
        if key.variant:
            line["variant"] = key.variant
        if "prompt" in cells and prompts.get((key.content, key.variant)) == judgement.prompt:
            line["same_prompt"] = True
            del cells["prompt"]
        prompts[key.content, key.variant] = judgement.prompt
        lines.append(line | {"judgement": cells})
    return as_lines(lines)


def _read_lines(path: Path) -> Iterator[tuple[JudgementKey, Judgement]]:
    file = JsonLines(path, "a judgement", FORMAT)
    prompts: dict[tuple[str, str], Any] = {}
    for text in islice(file.lines(both_sides=True, is_growing=True), 1, None):
        line = file.read(text, _Line)
        judgement = line.judgement
        if line.same_prompt:
            judgement = replace(judgement, prompt=prompts.get((line.content, line.variant)))
        prompts[line.content, line.variant] = judgement.prompt
        yield JudgementKey(line.content, line.repeat, line.variant), judgement
