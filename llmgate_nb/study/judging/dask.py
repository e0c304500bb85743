"""Have a Dask cluster's workers ask a judge. Answers come back here to be stored."""

import pickle
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from ...cases.case import Case
from ...common.workers import workers
from ...judges.base import Asker, Judgement, NamedJudge, open_judge
from ...judges.python import Function, function_of, with_function, with_function_from

# On a worker: the judge that it has open, so that a model loads once.
_OPEN: dict[str, tuple[Asker, ExitStack]] = {}
_KEPT = 4
_OPENING = threading.Lock()


@contextmanager
def remote(judge: NamedJudge, scheduler: str, *, capped: bool) -> Iterator[tuple[Asker, int]]:
    """The asker, and the cluster's threads. Workers cannot draw on a cap, so under one they do not retry."""
    with workers(1, scheduler) as (executor, size):
        import cloudpickle

        parcel, run = cloudpickle.dumps((judge, None)), uuid4().hex
        if isinstance(judge, Function):
            with suppress(TypeError, pickle.PicklingError):  # Then the workers import it by name.
                parcel = cloudpickle.dumps((judge, function_of(judge)))

        def ask(case: Case, repeat: int, variant: str) -> Judgement:
            return executor.submit(
                _ask, run, parcel, capped, pickle.dumps((case, repeat, variant))
            ).result()

        yield ask, size


def _ask(run: str, parcel: bytes, capped: bool, question: bytes) -> Judgement:
    with _OPENING:
        if run not in _OPEN:
            judge, function = pickle.loads(parcel)
            if function:
                judge = with_function(judge, function)
            elif isinstance(judge, Function):
                judge = with_function_from(judge, Path())
            stack = ExitStack()
            _OPEN[run] = stack.enter_context(open_judge(judge, lambda: not capped)), stack
            if len(_OPEN) > _KEPT:
                _OPEN.pop(next(iter(_OPEN)))[1].close()
        ask = _OPEN[run][0]
    return ask(*pickle.loads(question))
