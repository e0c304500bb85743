"""Run a notebook through papermill on a real kernel."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

from ..common.errors import LlmgateError, one_line
from ..common.extras import needs

CELL_SECONDS = 600


class _ThisPython(AsyncKernelManager):
    """The kernel named python3 may belong to another environment."""

    @property
    def kernel_spec(self) -> KernelSpec:
        command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=command, language="python", display_name="Python 3")


def run_on_kernel(source: Path, target: Path) -> Any:
    """Execute `source` in its own folder, save it as `target`, and return the executed notebook."""
    with needs("kernel"):
        import ipykernel  # noqa: F401
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as sockets:
        # Unlike TCP, ipc works with networking off and is closed to other users.
        transport = {} if os.name == "nt" else {"transport": "ipc", "ip": f"{sockets}/kernel"}

        class Manager(_ThisPython):
            def __init__(self, **options: Any) -> None:
                super().__init__(**options, **transport)

        try:
            return papermill.execute_notebook(
                *(str(p.resolve()).replace("{", "{{").replace("}", "}}") for p in (source, target)),
                cwd=source.resolve().parent,
                progress_bar=False,
                execution_timeout=CELL_SECONDS,
                kernel_manager_class=Manager,
            )
        except papermill.PapermillExecutionError as error:
            raise LlmgateError(
                one_line(f"{source} stopped with {error.ename}: {error.evalue}; see {target}")
            ) from None
