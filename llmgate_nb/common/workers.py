"""Where work runs: in processes here, or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from .errors import LlmgateError
from .extras import needs

T = TypeVar("T")
R = TypeVar("R")
_PATIENCE = 30  # Seconds for a scheduler to answer, and to have a worker.


class Workers(NamedTuple):
    executor: Executor
    size: int

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """In order, and with only a few items taken at a time."""
        waiting: deque[Future[R]] = deque()
        for item in items:
            waiting.append(self.executor.submit(work, item))
            if len(waiting) > 2 * self.size:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


@contextmanager
def workers(jobs: int, scheduler: str | None) -> Iterator[Workers]:
    if scheduler is None:
        try:
            with ProcessPoolExecutor(jobs) as pool:
                yield Workers(pool, jobs)
        except BrokenExecutor:
            raise LlmgateError("one of the jobs was killed, perhaps for want of memory") from None
        return
    with needs("dask"):
        from distributed import Client, KilledWorker
    try:
        client = Client(scheduler, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LlmgateError(f"the scheduler at {scheduler} cannot be reached: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise LlmgateError(f"the scheduler at {scheduler} has no worker") from None
        try:
            # Not pure: two repeats of a judgement must be two calls.
            yield Workers(client.get_executor(pure=False), sum(client.nthreads().values()))
        except (KilledWorker, CancelledError) as error:
            raise LlmgateError(f"the cluster gave up: {error}") from None
