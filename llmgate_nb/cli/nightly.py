"""The command `nightly`: run the notebook, and see that even one that dies leaves a report."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ..common.errors import LlmgateError, nearest
from ..common.files import notebooks_folder
from ..common.report.text import harmless
from ..common.spec import fields
from ..nightly import github, history
from ..nightly.running import RESULT, broken, completed
from ..nightly.settings import Settings, settings
from ..runner.kernel import parameter_names, run_on_kernel


def nightly(options: Namespace) -> int:
    parameters = dict(options.parameters)
    for key in ("advisory", "cases", "record", "history", "out", "scheduler", "dry_run"):
        if (value := getattr(options, key)) not in (None, False):
            parameters[key] = value
    return run_nightly(parameters, options.notebook, options.time_limit)


def run_nightly(parameters: dict[str, Any], notebook: Path | None, seconds: int) -> int:
    own = Path("notebooks/nightly.ipynb")
    notebook = notebook or (own if own.exists() else notebooks_folder() / own.name)
    declared = parameter_names(notebook)
    if unknown := [name for name in parameters if name not in declared]:
        raise LlmgateError(
            f"{notebook.name} has no parameter `{unknown[0]}`; {nearest(unknown[0], declared)}"
        )
    if seconds < 1:
        raise LlmgateError("--time-limit must be 1 or more")
    options = completed(settings({k: v for k, v in parameters.items() if k in fields(Settings)}))
    out = Path(str(options.out))
    (out / RESULT).unlink(missing_ok=True)
    given = parameters | {"out": options.out, "date": str(options.date)}
    problem = None
    try:
        run_on_kernel(
            notebook,
            out / "nightly.ipynb",
            parameters=given,
            folder=Path(),
            seconds=seconds,
            echo=_echo,
        )
    except LlmgateError as error:
        problem = str(error)
    # papermill's own outcome is 0 for a notebook that stops early.
    if not (out / RESULT).exists():
        _echo(repr(broken(options, problem or "the notebook ended without a report")))
    github.print_annotations(out)
    if history.read(out / RESULT).broken:
        return 2
    if problem:
        raise LlmgateError(f"the report is written, but {problem}")
    return 0


def _echo(text: str) -> None:
    for line in text.splitlines():
        print(harmless(line))
