"""A bar in a notebook or a terminal, for work that reports through `progress`."""

from collections.abc import Iterator
from contextlib import contextmanager

from tqdm.auto import tqdm

from . import progress

_DELAY = 2  # Seconds. Quicker work shows no bar.


@contextmanager
def progress_bar(title: str) -> Iterator[None]:
    layout = "{l_bar}{bar}| {elapsed}"
    with tqdm(
        total=1, desc=title, bar_format=layout, leave=False, delay=_DELAY, miniters=0, mininterval=1
    ) as bar:

        def show(share: float | None) -> None:
            bar.update(0 if share is None else max(0, share - bar.n))

        token = progress.listener.set(show)
        try:
            yield
        finally:
            progress.listener.reset(token)
