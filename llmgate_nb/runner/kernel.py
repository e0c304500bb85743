"""Run a notebook through papermill on a real kernel."""

import io
import math
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import CellTimeoutError, DeadKernelError

from ..common.errors import LlmgateError, one_line
from ..common.extras import needs
from ..common.files import naming
from .in_process import papermill_path

# The kernel named python3 may belong to another environment.
_COMMAND = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
_THIS_PYTHON = KernelSpec(argv=_COMMAND, language="python", display_name="Python 3")


def parameter_names(notebook: Path) -> list[str]:
    try:
        with naming(notebook):
            return list(papermill.inspect_notebook(papermill_path(notebook)))
    except (ValueError, nbformat.ValidationError) as error:
        raise LlmgateError(f"{notebook}: not a Python notebook ({error})") from None


def run_on_kernel(
    source: Path,
    target: Path,
    *,
    parameters: dict[str, Any] | None = None,
    folder: Path | None = None,
    seconds: int = 1800,
    echo: Callable[[str], object] | None = None,
) -> Any:
    """Execute `source` in `folder` or its own, save it as `target`, and return the executed notebook.

    `echo` gets what it printed, once it has ended.
    """
    with needs("kernel"):
        import ipykernel  # noqa: F401
    with naming(target):
        target.parent.mkdir(parents=True, exist_ok=True)
    end, printed = time.monotonic() + seconds, io.StringIO()
    with TemporaryDirectory() as sockets:
        # Unlike TCP, ipc works with networking off and is closed to other users.
        transport = {} if os.name == "nt" else {"transport": "ipc", "ip": f"{sockets}/kernel"}

        class Manager(AsyncKernelManager):
            kernel_spec = _THIS_PYTHON

            def __init__(self, **options: Any) -> None:
                super().__init__(**options, **transport)

        try:
            return papermill.execute_notebook(
                papermill_path(source),
                papermill_path(target),
                parameters=parameters,
                cwd=(folder or source.parent).resolve(),
                progress_bar=False,
                timeout_func=lambda cell: max(1, math.ceil(end - time.monotonic())),
                shutdown_kernel="immediate",
                kernel_manager_class=Manager,
                stdout_file=printed,
            )
        except papermill.PapermillExecutionError as error:
            problem = f"stopped with {error.ename}: {error.evalue}"
        except CellTimeoutError:
            problem = f"ran past its limit of {seconds:,} s"
        except DeadKernelError:
            problem = "lost its kernel"
        finally:
            if echo:
                echo(printed.getvalue())
    raise LlmgateError(one_line(f"{source.name} {problem}; see {target}"))
