"""A papermill engine that runs a notebook's cells in this process, with no kernel to install or start."""

import io
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

from ..common.files import write_atomically
from .quick_import import without_unused_parts

with without_unused_parts():
    import nbformat
    import papermill
    from papermill.engines import Engine, papermill_engines

_NAME = "llmgate-in-process"


class Run(NamedTuple):
    notebook: Any
    names: dict[str, Any]  # What the cells defined.
    stop: BaseException | None  # What ended the run early.


class _InProcess(Engine):  # type: ignore[misc]
    @classmethod
    def execute_managed_notebook(cls, nb_man: Any, kernel_name: str, **options: Any) -> None:
        names: dict[str, Any] = {"__name__": "__main__"}
        stop = None
        cells = [(i, cell) for i, cell in enumerate(nb_man.nb.cells) if cell.cell_type == "code"]
        for number, (index, cell) in enumerate(cells, 1):
            nb_man.cell_start(cell, index)
            cell.execution_count = number
            stop = _run_cell(cell, names)
            if stop:
                nb_man.cell_exception(cell, index)
            nb_man.cell_complete(cell, index)
            if stop:
                break
        options["runs"].append(Run(nb_man.nb, names, stop))


def _run_cell(cell: Any, names: dict[str, Any]) -> BaseException | None:
    stop = None
    with redirect_stdout(io.StringIO()) as printed:
        try:
            exec(compile(cell.source, f"<cell {cell.execution_count}>", "exec"), names)
        except (Exception, SystemExit) as error:
            stop = error
    if text := printed.getvalue():
        cell.outputs.append(nbformat.v4.new_output("stream", name="stdout", text=text))
    if stop:
        kind = type(stop).__name__
        error_keys = {"ename": kind, "evalue": str(stop), "traceback": [f"{kind}: {stop}"]}
        cell.outputs.append(nbformat.v4.new_output("error", **error_keys))
    return stop


def run_notebook(path: Path, parameters: dict[str, Any]) -> Run:
    """Execute a notebook of plain Python through papermill. A cell's exception is in the result."""
    # Registered here and not as an entry point, which would meet a circular import.
    papermill_engines.register(_NAME, _InProcess)
    runs: list[Run] = []
    try:
        papermill.execute_notebook(
            papermill_path(path),
            None,
            parameters=parameters,
            engine_name=_NAME,
            progress_bar=False,
            runs=runs,
        )
    except papermill.PapermillExecutionError:
        if not runs:
            raise
    return runs[0]


def papermill_path(path: Path) -> str:
    """papermill fills parameters into its paths, so a brace in one must be doubled."""
    return str(path.resolve()).replace("{", "{{").replace("}", "}}")


def save_notebooks(notebooks: list[Any], path: Path, metadata: dict[str, Any]) -> None:
    """Write executed notebooks one after the other in one file."""
    cells = [cell for notebook in notebooks for cell in notebook.cells]
    for number, cell in enumerate(cells, 1):
        cell.id = f"cell-{number}"
    joined = nbformat.from_dict({**notebooks[0], "cells": cells})
    joined.metadata.update(metadata)
    write_atomically(path, nbformat.writes(joined) + "\n")
