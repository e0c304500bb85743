"""Count a gate's cases in several processes. The parts add up to what one process would count."""

import pickle
from array import array
from collections import deque
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from ..cases.blocks import Block, Unsurveyed, blocks
from ..cases.columns import Columns
from ..cases.read import read_cases
from ..checks.arguments import with_file_read
from ..checks.base import Check
from ..common.errors import LlmgateError
from ..common.workers import Workers
from .check_result import Failure
from .counting import GateCounts, OnFailure
from .results import Engine


class _Task(NamedTuple):
    checks: bytes
    folder: Path
    mapped: Mapping[str, str]
    version: str
    lists_failures: bool
    run: str  # A function may be edited between two runs of one gate.


class _Part(NamedTuple):
    file: str
    counted: GateCounts
    ids: "array[int]"
    names: list[str]
    failures: list[tuple[str, Failure]]


def count_on(
    workers: Workers,
    checks: Sequence[Check],
    folder: Path,
    files: Mapping[str, Path],
    mapped: Mapping[str, str],
    on_failure: OnFailure | None,
    *,
    survey: bool = False,
    skip: int = 0,
) -> GateCounts:
    """`skip` is the number of blocks whose failures have been reported already."""
    task = _Task(
        pickle.dumps(checks), folder.absolute(), mapped, _version(), bool(on_failure), uuid4().hex
    )
    whole, done = GateCounts(checks), 0
    seen: set[int] = set()
    columns = {name: Columns(mapped, labels=False) for name in files}
    try:
        for part in workers.map(partial(_count, task), blocks(files, mapped, survey=survey)):
            whole.merge(part.counted)
            seen.update(part.ids)
            columns[part.file].meet(part.names)
            done += 1
            if on_failure and done > skip:
                for failure in part.failures:
                    on_failure(*failure)
        for each in columns.values():
            each.finish()
        if len(seen) < whole.total:
            raise LlmgateError("an id is repeated")
    except Unsurveyed:
        return count_on(workers, checks, folder, files, mapped, on_failure, survey=True, skip=done)
    except LlmgateError:
        # A plain reading names a fault in the files just as one process would.
        seen.clear()
        deque(read_cases(files, mapped), maxlen=0)
        raise
    return whole


def _count(task: _Task, block: Block) -> _Part:
    if task.version != (here := _version()):
        raise LlmgateError(f"a worker has llmgate-nb {here}, not {task.version}")
    engine = _engine(task.checks, task.folder, task.run)
    columns = Columns(task.mapped, labels=False, survey=block.survey)
    counted, failures = GateCounts(engine.checks), []
    ids: set[int] = set()
    report = (lambda *failure: failures.append(failure)) if task.lists_failures else None
    counted.count(engine, block.cases(columns, ids), report)
    return _Part(block.file, counted, array("Q", ids), columns.seen(), failures)


@lru_cache(maxsize=1)
def _version() -> str:
    return version("llmgate-nb")


@lru_cache(maxsize=4)
def _engine(checks: bytes, folder: Path, run: str) -> Engine:
    return Engine([with_file_read(check, folder) for check in pickle.loads(checks)])
