"""Ask the app for every input, and write the recording and its stamp."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from threading import Event, Lock
from typing import NamedTuple

from tqdm import tqdm

from ..cases.case import Case
from ..common.calling import storable
from ..common.errors import LlmgateError
from ..common.files import naming, write_atomically
from ..common.jsontext import NotJson, as_text, encode, fingerprint, parse
from ..common.table import Row
from . import apps
from .apps import App, Unusable
from .prompt import prompted
from .recipe import Recipe
from .rows import (
    answered,
    cases_to_ask,
    crashed,
    describe_crash,
    require_an_answer,
    seen_by_app,
    usable_answer,
)
from .stamp import origins, write_stamp

_CONCURRENCY = 4
_PAUSE = 0.2
_JOURNAL_FORMAT = 1


class RecordingSummary(NamedTuple):
    cases: int
    resumed: int
    crashes: dict[str, str]


class Journal:
    """The answers of a run that has not ended, so that the next run need not pay for them again.

    `origin` names all that the answers depend on. Those of another origin are dropped.
    """

    def __init__(self, path: Path, origin: str) -> None:
        self._path, self._lock = path, Lock()
        self.rows: dict[str, Row] = {}
        head = encode({"format": _JOURNAL_FORMAT, "origin": origin})
        with naming(path):
            lines = path.read_bytes().splitlines() if path.exists() else []
        for line in lines[1:] if lines[:1] == [head] else ():
            with suppress(NotJson):  # The line that a kill cut short.
                row = parse(line.decode(errors="replace"))
                self.rows[row["id"]] = row
        write_atomically(path.with_name(".gitignore"), "*\n")
        write_atomically(path, b"\n".join([head, *map(encode, self.rows.values()), b""]).decode())

    def add(self, row: Row) -> None:
        with self._lock, naming(self._path), self._path.open("ab") as file:
            file.write(encode(row) + b"\n")

    def close(self) -> None:
        self._path.unlink(missing_ok=True)


def make_recording(
    recipe: Recipe, *, concurrency: int = _CONCURRENCY, missing: bool = False, fresh: bool = False
) -> RecordingSummary:
    target = recipe.cases
    if target.suffix != ".jsonl":
        raise LlmgateError(f"{target.name}: a recording is JSON Lines; end its name in .jsonl")
    made_from, cases = origins(recipe), cases_to_ask(recipe)
    app = _app(recipe, cases)
    partial = target.parent / ".llmgate" / f"{target.stem}.partial"
    if fresh:
        partial.unlink(missing_ok=True)
    journal = Journal(partial, fingerprint(made_from))
    waiting = [case for case in cases if case.id not in journal.rows]
    rows = journal.rows | _ask_all(app, waiting, recipe, concurrency, journal)
    if origins(recipe) != made_from:
        raise LlmgateError(
            "a source or an input changed during the run, so nothing was written; record again"
        )
    if target.exists():
        require_an_answer(list(rows.values()), f", so {target.name} stays as it was")
    write_atomically(target, "".join(f"{as_text(rows[case.id])}\n" for case in cases))
    write_stamp(recipe, made_from)
    crashes = {c.id: rows[c.id]["error"] for c in cases if rows[c.id]["output"] is None}
    if not crashes:  # Otherwise the next run asks only for those.
        journal.close()
    return RecordingSummary(len(cases), len(cases) - len(waiting), crashes)


def fresh_rows(recipe: Recipe) -> list[Row]:
    """The app's answers now. Nothing is stored or resumed."""
    cases = cases_to_ask(recipe)
    rows = list(_ask_all(_app(recipe, cases), cases, recipe, _CONCURRENCY, None).values())
    require_an_answer(rows)
    return rows


def _app(recipe: Recipe, cases: list[Case]) -> App:
    keys = recipe.keys
    if keys.prompt:
        return prompted(recipe, list(map(seen_by_app, cases)))
    if keys.function:
        return apps.function(recipe)
    return apps.command(recipe) if keys.command else apps.url(recipe)


def _ask_all(
    app: App, cases: list[Case], recipe: Recipe, concurrency: int, journal: Journal | None
) -> dict[str, Row]:
    # The SDK retries a model's calls itself, and heeds Retry-After.
    tries, stop = 1 if recipe.keys.prompt else 1 + recipe.keys.retries, Event()

    def ask(case: Case) -> Row:
        row = _row(app, case, tries, stop)
        # A crash may be the interrupt's doing, so it is asked again.
        if journal and row["output"] is not None:
            journal.add(row)
        return row

    done = len(journal.rows) if journal else 0
    bar = tqdm(total=done + len(cases), initial=done, unit="case", leave=False, disable=None)
    with bar, ThreadPoolExecutor(concurrency) as pool:
        try:
            tasks = [pool.submit(ask, case) for case in cases]
            for task in as_completed(tasks):
                task.result()
                bar.update()
        except BaseException as error:
            stop.set()
            pool.shutdown(wait=False, cancel_futures=True)
            if isinstance(error, KeyboardInterrupt):
                print(
                    "\nStopping once the calls in flight are kept. Run it again to go on.",
                    file=sys.stderr,
                )
            raise
    return {case.id: task.result() for case, task in zip(cases, tasks, strict=True)}


def _row(app: App, case: Case, tries: int, stop: Event) -> Row:
    problem = ""
    for attempt in range(tries):
        if stop.wait(min(_PAUSE * attempt**2, 30)):
            break
        start = time.perf_counter()
        try:
            answer = usable_answer(app(seen_by_app(case)))
        except Unusable as error:
            raise Unusable(storable(str(error))) from None
        except (Exception, SystemExit) as error:
            problem = describe_crash(error)
        else:
            return answered(case, answer, round(1000 * (time.perf_counter() - start)))
    return crashed(case, problem)
