"""Remake notebooks/data: both recordings, the app's calls, the judgements and the labels.

Needs llama.cpp's `llama-server` on PATH, and `pip install gguf safetensors torch huggingface-hub`.
The judges are those that explore.ipynb defines.
"""

import argparse
import contextlib
import csv
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from serve import serve

import llmgate_nb as lg

HERE = Path(__file__).parent
NOTEBOOKS = HERE.parents[1] / "notebooks"
DATA = NOTEBOOKS / "data"
MODEL = "SmolLM2-1.7B-Instruct"
SLOTS = 8


def record() -> None:
    """Record the app as it is, and then a copy of it that has the worse prompt."""
    run_recipe(DATA / "support.record.yaml")
    with TemporaryDirectory() as scratch:
        copy = shutil.copytree(NOTEBOOKS, Path(scratch, "notebooks"))
        shutil.copyfile(HERE / "worse_prompt.yaml", copy / "support_app" / "prompt.yaml")
        run_recipe(copy / "data" / "support.record.yaml")
        shutil.copyfile(copy / "data" / "support.jsonl", DATA / "support-regressed.jsonl")


def run_recipe(recipe: Path) -> None:
    command = ["llmgate_nb", "record", str(recipe), "--fresh", f"--concurrency={SLOTS}"]
    subprocess.run([sys.executable, "-m", *command], check=True)
    # The folder of the finished run's journal would be packed into the wheel.
    shutil.rmtree(recipe.with_name(".llmgate"), ignore_errors=True)


def explore_setup() -> dict[str, Any]:
    """The names that explore.ipynb has defined by the end of its marked cell."""
    names: dict[str, Any] = {}
    sys.path.insert(0, str(NOTEBOOKS))
    with contextlib.chdir(NOTEBOOKS):
        for cell in nbformat.read("explore.ipynb", as_version=4).cells:
            if cell.cell_type == "code":
                exec(cell.source, names)
            if "your-data" in cell.metadata.get("tags", ()):
                break
    return names


def judge(cases: Any, judges: list[Any], repeats: int) -> None:
    # A few cases at a time, so that the server reads each prompt once for all its repeats.
    for start in range(0, len(cases), SLOTS):
        lg.Study(DATA / "study", cases[start : start + SLOTS]).judge(*judges, repeats=repeats)
    study = lg.Study(DATA / "study", cases)
    for _ in range(3):  # The notebook must find no failed judgement to ask for again.
        study.judge(*judges, repeats=repeats)


def label(study: lg.Study) -> None:
    """labels.tsv holds a model's reading of particular outputs; a new output needs a new reading."""
    with (HERE / "labels.tsv").open(encoding="utf-8", newline="") as file:
        read = {
            (row["id"], row["output_sha256"]): row for row in csv.DictReader(file, delimiter="\t")
        }
    for case in study.cases:
        digest = hashlib.sha256(case.output.encode()).hexdigest()[:12]
        if (row := read.get((case.id, digest))) is None:
            print(f"No label for {case.id} {digest}: {case.output}")
        elif case.label != row["label"]:
            # Every case is labelled, so the labels are as good as a random draw.
            study.label(case.id, row["label"], note=row["note"], source="model", drawn="random")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models", type=Path, default=Path(".llmgate/models"), help="where the GGUF file is kept"
    )
    parser.add_argument(
        "--resume", action="store_true", help="keep the recordings and what is already judged"
    )
    options = parser.parse_args()
    with serve(MODEL, options.models, slots=SLOTS) as base_url:
        os.environ.update(OPENAI_BASE_URL=base_url, OPENAI_API_KEY="none")
        if not options.resume:
            shutil.rmtree(DATA / "study", ignore_errors=True)
            record()
        setup = explore_setup()
        judge(setup["study"].cases, setup["judges"], 5)
        judge(setup["other"].cases, setup["judges"], 1)
    label(setup["study"])


if __name__ == "__main__":
    main()
