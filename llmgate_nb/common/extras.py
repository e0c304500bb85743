"""Turn a missing optional package into an install command."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from .errors import LlmgateError


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Wrap the imports of packages that come with `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        raise LlmgateError(
            f"{error.name} is missing; it comes with the [{extra}] extra. "
            f'Run: {python} -m pip install "llmgate-nb[{extra}]"'
        ) from None
