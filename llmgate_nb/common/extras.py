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
        from importlib.metadata import requires

        # The packages are named one by one, since this works however llmgate-nb was installed.
        packages = " ".join(
            f'"{line.partition(";")[0].strip()}"'
            for line in requires("llmgate-nb") or ()
            if f"extra == '{extra}'" in line.replace('"', "'")
        )
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        raise LlmgateError(
            f"{error.name} is missing; it comes with the [{extra}] extra. "
            f"Run: {python} -m pip install {packages}"
        ) from None
