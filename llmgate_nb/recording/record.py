"""Ask the app for every input, and write the recording and its stamp."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from threading import Event, Lock
from typing import NamedTuple

from msgspec.structs import replace
from tqdm import tqdm

from ..cases.case import ROLES, SAMPLE_OF, Case, to_row
from ..cases.columns import fold
from ..cases.conversation import CALLS_ARE_GIVEN, MODEL_OUTPUTS, call_columns, failure
from ..common.calling import storable
from ..common.errors import LlmgateError, some
from ..common.files import naming, write_atomically
from ..common.jsontext import NotJson, as_data, as_text, encode, fingerprint, parse
from ..common.table import Row
from . import apps
from .apps import App, Unusable
from .prompt import REPLY_COLUMNS, prompted
from .recipe import WAYS, Recipe
from .stamp import origins, write_stamp

# An input may bring these from an earlier recording.
MEASURED = ("latency_ms", *REPLY_COLUMNS, "error", MODEL_OUTPUTS)
_CONCURRENCY = 4
# The app's answer cannot change what it was asked, or what it is held against.
_GIVEN = (*(name for name, role in ROLES.items() if role.set_by == "inputs"), SAMPLE_OF)
_HIDDEN = {name: None for name, role in ROLES.items() if role.hidden_from_app}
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


def make_recording(recipe: Recipe, *, concurrency: int = _CONCURRENCY) -> RecordingSummary:
    target = recipe.cases
    if target.suffix != ".jsonl":
        raise LlmgateError(f"{target.name}: a recording is JSON Lines; end its name in .jsonl")
    made_from, cases = origins(recipe), _samples(recipe)
    app = _app(recipe, cases)
    journal = Journal(target.parent / ".llmgate" / f"{target.stem}.partial", fingerprint(made_from))
    waiting = [case for case in cases if case.id not in journal.rows]
    rows = journal.rows | _ask_all(app, waiting, recipe, concurrency, journal)
    if origins(recipe) != made_from:
        raise LlmgateError(
            "a source or an input changed during the run, so nothing was written; record again"
        )
    if target.exists():
        _require_an_answer(list(rows.values()), f", so {target.name} stays as it was")
    write_atomically(target, "".join(f"{as_text(rows[case.id])}\n" for case in cases))
    write_stamp(recipe, made_from)
    crashes = {c.id: rows[c.id]["error"] for c in cases if rows[c.id]["output"] is None}
    if not crashes:  # Otherwise the next run asks only for those.
        journal.close()
    return RecordingSummary(len(cases), len(cases) - len(waiting), crashes)


def fresh_rows(recipe: Recipe) -> list[Row]:
    """The app's answers now. Nothing is stored or resumed."""
    cases = _samples(recipe)
    rows = list(_ask_all(_app(recipe, cases), cases, recipe, _CONCURRENCY, None).values())
    _require_an_answer(rows)
    return rows


def _require_an_answer(rows: list[Row], so: str = "") -> None:
    if all(row["output"] is None for row in rows):
        raise LlmgateError(f"the app crashed on every input{so}: {rows[0]['error']}")


def _samples(recipe: Recipe) -> list[Case]:
    if not (recipe.keys.inputs and recipe.names_an_app):
        raise LlmgateError(
            f"{recipe.path.name}: to record, it needs `inputs` and one of {some(WAYS)}"
        )
    inputs = recipe.inputs()
    if any(case.output is not None for case in inputs):
        inputs = list(map(_unanswered, inputs))
    if recipe.keys.samples == 1:
        return inputs
    return [
        replace(
            case,
            id=sample_id(case, n),
            group=case.group or case.id,
            extra=case.extra | {SAMPLE_OF: str(case.id)},
        )
        for case in inputs
        for n in range(1, recipe.keys.samples + 1)
    ]


def _unanswered(case: Case) -> Case:
    extra = {name: cell for name, cell in case.extra.items() if fold(name) not in MEASURED}
    return replace(case, output=None, extra=extra)


def sample_id(given: Case, number: int) -> str:
    return f"{given.id}#{number}"


def _app(recipe: Recipe, cases: list[Case]) -> App:
    keys = recipe.keys
    if keys.prompt:
        return prompted(recipe, [replace(case, **_HIDDEN) for case in cases])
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
            answer = as_data(app(replace(case, **_HIDDEN)))
            if answer["output"] is None:
                raise LlmgateError("the app gave no output")
            if failed := failure(answer["output"]):
                raise LlmgateError(failed)
        except Unusable as error:
            raise Unusable(storable(str(error))) from None
        except (Exception, SystemExit) as error:
            problem = str(error)
            if not isinstance(error, LlmgateError):
                problem = f"{type(error).__name__}: {error}"
        else:
            added = {fold(k): v for k, v in answer.items() if fold(k) not in _GIVEN}
            if given := [name for name in call_columns(case) if fold(name) not in added]:
                added[CALLS_ARE_GIVEN] = given
            elif CALLS_ARE_GIVEN in case.extra:  # The inputs are an earlier recording.
                added[CALLS_ARE_GIVEN] = []
            return _with(case, added | {"latency_ms": round(1000 * (time.perf_counter() - start))})
    return _with(case, {"error": storable(problem)})


def _with(case: Case, added: Row) -> Row:
    return {k: v for k, v in to_row(case).items() if k in added or fold(k) not in added} | added
