"""Run the example notebooks, and write each with its output as a page of docs/tutorials/.

Notebooks are committed without outputs, so these pages are where a reader sees them.
Usage: tutorials.py [NAME...]
"""

import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
NOTEBOOKS = ("agent", "extraction", "choose_a_model", "improve_a_judge")
PAGES = ROOT / "docs" / "tutorials"


def page_of(name: str) -> Path:
    return PAGES / f"{name.replace('_', '-')}.md"


def source_block(cell: Any) -> str:
    if cell.cell_type == "code":
        return f"```python\n{cell.source}\n```"
    linked = cell.source.replace("](../docs/", "](../")
    return re.sub(r"`docs/([\w/-]+\.md)`", r"[\1](../\1)", linked)


def blocks(name: str, notebook: Any) -> Iterator[str]:
    yield f"<!-- Made from examples/{name}.ipynb by `make generated`. -->"
    charts = 0
    for number, cell in enumerate(notebook.cells):
        yield source_block(cell)
        if number == 0:
            yield f"To run it yourself, open [{name}.ipynb](../../examples/{name}.ipynb) in JupyterLab."
        texts = []
        for output in cell.get("outputs", ()):
            data = output.get("data", {})
            if "image/svg+xml" in data:
                charts += 1
                picture = page_of(name).with_name(f"{page_of(name).stem}-{charts}.svg")
                picture.write_text(data["image/svg+xml"], "utf-8")
                yield f"![The chart that this cell shows]({picture.name})"
            elif output.get("name") != "stderr":  # Progress bars.
                texts.append(output.get("text") or data.get("text/plain", ""))
        if text := "\n".join(part.rstrip() for part in texts).strip("\n"):
            yield f"```text\n{text}\n```"


def main(names: list[str]) -> None:
    from llmgate_nb.runner.kernel import run_on_kernel

    for name in names or NOTEBOOKS:
        with TemporaryDirectory() as scratch:
            source, folder = ROOT / "examples" / f"{name}.ipynb", Path(scratch)
            if source.with_suffix("").is_dir():  # The notebook's data.
                shutil.copytree(source.with_suffix(""), folder / name)
            notebook = run_on_kernel(source, folder / "executed.ipynb", folder=folder)
        page_of(name).write_text("\n\n".join(blocks(name, notebook)) + "\n", "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
