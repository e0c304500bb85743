"""What `record` tells its user: how far it is, and what it made."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from ..common.errors import count, some
from .replay.calls import STARTUP
from .runner import Played


class Summary(NamedTuple):
    cases: int
    files: list[Path]  # To commit.
    warnings: list[str]
    crashes: list[Played]
    resumed: int = 0  # Without replay: the cases that an earlier run made.
    new_calls: int = 0
    stored_calls: int = 0


@contextmanager
def progress(cases: int) -> Iterator[Callable[[Played], object]]:
    with tqdm(total=cases, unit="case", leave=False, disable=None) as bar:
        yield lambda played: bar.update(0 if played.case.id == STARTUP else 1)


def masked_outputs(run: Iterable[Played]) -> Iterator[str]:
    if names := [played.case.id for played in run if played.is_masked]:
        yield (
            f"the app put a secret in its output on {count(len(names), 'case')} ({some(names)}). "
            "The recording has a stand-in in its place"
        )
