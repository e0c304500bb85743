"""How far a judge's run is: for a listener, in a notebook's cell, or in a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from html import escape

from tqdm import tqdm

from ...common import progress

ShowDone = Callable[[int], object]
_SECONDS_BETWEEN = 0.5


def progress_bar(title: str, total: int) -> AbstractContextManager[ShowDone]:
    """Gives a function that takes the number of calls done. The bar is gone afterwards."""
    if progress.listener.get():
        return nullcontext(lambda done: progress.report(done / total))
    ipython = sys.modules.get("IPython")
    if ipython and getattr(ipython.get_ipython(), "kernel", None):
        return _in_notebook(title, total)
    return _in_terminal(title, total)


@contextmanager
def _in_terminal(title: str, total: int) -> Iterator[ShowDone]:
    with tqdm(
        total=total, desc=title, unit="call", leave=False, mininterval=_SECONDS_BETWEEN
    ) as bar:
        yield lambda done: bar.update(done - bar.n)


@contextmanager
def _in_notebook(title: str, total: int) -> Iterator[ShowDone]:
    """Not tqdm's widget: that turns red when a run ends early, and is an error once reopened."""
    from IPython.display import DisplayHandle

    start = shown_at = time.monotonic()

    def drawn(done: int) -> dict[str, str]:
        said = f"{title}: {done:,} of {total:,} calls"
        if done:
            seconds = (time.monotonic() - start) / done * (total - done)
            said += f", about {tqdm.format_interval(seconds)} left"
        bar = f'<progress value="{done}" max="{total}"></progress>'
        return {"text/html": f"{bar} {escape(said)}", "text/plain": said}

    def show(done: int) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at > _SECONDS_BETWEEN:
            handle.update(drawn(done), raw=True)  # type: ignore[no-untyped-call]
            shown_at = time.monotonic()

    handle = DisplayHandle()  # type: ignore[no-untyped-call]
    handle.display(drawn(0), raw=True)  # type: ignore[no-untyped-call]
    try:
        yield show
    finally:
        handle.update({"text/plain": ""}, raw=True)  # type: ignore[no-untyped-call]
