"""Ask the app for every input, and write the recording and its stamp."""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from threading import Event
from typing import NamedTuple

from msgspec.structs import replace
from tqdm import tqdm

from ..cases.case import Case
from ..common.calling import storable
from ..common.errors import LlmgateError, describe_crash
from ..common.files import write_atomically
from ..common.jsontext import Row, fingerprint
from . import apps
from .apps import App, Unusable
from .journal import Journal
from .kept_rows import NO_ROWS, kept_rows, question_hash
from .key_errors import key_problem
from .prompt import prompted
from .recipe import Recipe
from .rows import (
    answered,
    cases_to_ask,
    crashed,
    recorded_line,
    require_an_answer,
    seen_by_app,
    usable_answer,
)
from .stamp import app_hash, are_unchanged, named_origins, with_used, write_stamp
from .used_files import UsedFiles

_CONCURRENCY = 4
_PAUSE = 0.2


class RecordingSummary(NamedTuple):
    cases: int
    resumed: int
    crashes: dict[str, str]


def make_recording(
    recipe: Recipe, *, concurrency: int = _CONCURRENCY, missing: bool = False, fresh: bool = False
) -> RecordingSummary:
    """With `missing`, the rows of unedited inputs are kept. With `fresh`, no run is resumed."""
    target = recipe.cases
    if target.suffix != ".jsonl":
        raise LlmgateError(f"{target.name}: a recording is JSON Lines; end its name in .jsonl")
    named, cases = named_origins(recipe), cases_to_ask(recipe)
    kept = kept_rows(recipe, cases) if missing else NO_ROWS
    # The recipe counts by its keys, so that an edit of its variants costs no answer.
    journal = Journal(
        recipe, fingerprint([named.keys, named.inputs, named.sources]), resume=not fresh
    )
    needed = [case for case in cases if case.id not in kept.lines or case.id in journal.rows]
    waiting = [case for case in needed if case.id not in journal.rows]
    rows, files = dict(journal.rows), UsedFiles(recipe)
    if waiting:
        with files.watching():
            rows |= _ask_all(
                _app(recipe, cases),
                waiting,
                recipe,
                concurrency,
                keep=lambda row: journal.add(row, files.hashes()),
                done=len(needed) - len(waiting),
            )
    used = files.hashes() | journal.used | kept.used
    if named_origins(recipe) != named or not are_unchanged(recipe, used):
        raise LlmgateError(
            "a source or an input changed during the run, so nothing was written; record again"
        )
    if target.exists() and not kept.lines:
        require_an_answer(list(rows.values()), f", so {target.name} stays as it was")
    lines = kept.lines | {case.id: recorded_line(rows[case.id], recipe) for case in needed}
    write_atomically(target, "".join(f"{lines[case.id]}\n" for case in cases))
    asked = {str(case.id): question_hash(case) for case in cases}
    made_from = replace(with_used(named, used), app=app_hash(recipe), asked=asked)
    write_stamp(recipe, made_from, kept.reason)
    files.warn_of_untracked(but=named.sources)
    crashes = {c.id: rows[c.id]["error"] for c in needed if rows[c.id]["output"] is None}
    if not crashes:  # Otherwise the next run asks only for those.
        journal.close()
    return RecordingSummary(len(cases), len(cases) - len(waiting), crashes)


def fresh_rows(recipe: Recipe) -> list[Row]:
    """The app's answers now. Nothing is stored or resumed."""
    cases = cases_to_ask(recipe)
    rows = list(_ask_all(_app(recipe, cases), cases, recipe, _CONCURRENCY).values())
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
    app: App,
    cases: list[Case],
    recipe: Recipe,
    concurrency: int,
    *,
    keep: Callable[[Row], None] | None = None,
    done: int = 0,
) -> dict[str, Row]:
    # The SDK retries a model's calls itself, and heeds Retry-After.
    tries, stop = 1 if recipe.keys.prompt else 1 + recipe.keys.retries, Event()

    def ask(case: Case) -> Row:
        try:
            row = _row(app, case, tries, stop)
        except Unusable:
            stop.set()  # Before this thread takes the next case.
            raise
        # A crash may be the interrupt's doing, so it is asked again.
        if keep and row["output"] is not None:
            keep(row)
        return row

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
            if said := key_problem(error):
                raise Unusable(
                    "the app's key is missing or was refused; "
                    f"set it and run this again ({storable(said)})"
                ) from None
            problem = describe_crash(error)
        else:
            return answered(case, answer, round(1000 * (time.perf_counter() - start)))
    return crashed(case, problem)
