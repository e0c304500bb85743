"""The command `demo`."""

import io
import os
import shlex
import shutil
import textwrap
from argparse import Namespace
from contextlib import redirect_stdout
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any

from .. import nightly
from ..common.errors import LlmgateError
from ..common.files import naming, notebooks_folder, relative
from ..common.yaml_write import dump
from ..integrations.load import load
from ..judges.registry import judge_keys
from ..nightly.slack import WEBHOOK
from ..runner.kernel import run_on_kernel
from ..study.advisory import read_advisory
from ..study.study import Study
from .main import main
from .nightly import run_nightly


def demo(options: Namespace) -> int:
    folder: Path = options.folder
    notebooks, data = folder / "notebooks", folder / "notebooks" / "data"
    gate = folder / "exports" / "support.gate.yaml"
    _copy_missing(notebooks_folder(), notebooks)

    _step(1, "Judge each output 5 times (explore.ipynb, on stored judgements)")
    run_on_kernel(notebooks / "explore.ipynb", folder / "executed" / "explore.ipynb")
    stability = Study(data / "study", load(data / "support.jsonl")).stability()
    for result in stability:
        print(f"  {result.judge}: {result}")

    _step(2, "Export checks to the gate and judges to the advisory file (export.ipynb)")
    run_on_kernel(notebooks / "export.ipynb", folder / "executed" / "export.ipynb")
    advisory = gate.with_name("support.advisory.yaml")
    flipping = [j for j in read_advisory(advisory).judges if stability[j.id].ruling == "flips"]
    print(f"  The judge that flipped may only advise. From {relative(advisory)}:\n")
    print(textwrap.indent(dump([judge_keys(judge) for judge in flipping]).rstrip(), "  "))

    _step(3, f"Run the gate as CI would: llmgate-nb gate {shlex.quote(relative(gate))}")
    green = _run_gate(gate, folder / "executed" / "gate-green.ipynb")
    _step(4, "Run it on the outputs of a worse prompt")
    worse = data / "support-regressed.jsonl"
    red = _run_gate(gate, folder / "executed" / "gate-red.ipynb", f"--cases={worse}")
    if (green, red) != (0, 1):
        raise LlmgateError(
            f"the gates exited {green} and {red}, not 0 and 1; run the demo in an empty folder"
        )

    _step(5, "Report nightly: ten nights on samples of the recording, then the worse prompt")
    if _nights(advisory, data, folder):
        raise LlmgateError("the nightly job is broken")

    print(f"\nThe gate exited {green}, then {red}, and called no model.")
    print(f"The executed notebooks are in {relative(folder / 'executed')}.")
    print(
        f"Open JupyterLab with `make lab` in a clone, or: jupyter lab {shlex.quote(relative(folder))}"
    )
    return 0


def _run_gate(gate: Path, notebook: Path, *flags: str) -> int:
    return main(["gate", f"--save-notebook={notebook}", *flags, "--", str(gate)])


def _nights(advisory: Path, data: Path, folder: Path) -> int:
    """With no model here, the judgements are the stored ones, and no frozen set can be judged afresh."""
    os.environ.pop(WEBHOOK, None)  # Your channel has no use for these.
    today, cases = datetime.now(UTC).date(), list(load(data / "support.jsonl"))
    shared: dict[str, Any] = {
        "history": folder / "history",
        "out": folder / "nightly",
        "reuse": data / "study",
        "frozen": 0,
    }
    for ago in range(10, 0, -1):
        with redirect_stdout(io.StringIO()):
            nightly.run(
                advisory,
                cases=Random(ago).sample(cases, 150),
                date=today - timedelta(ago),
                **shared,
            )
    tonight = {
        "advisory": advisory,
        "cases": data / "support-regressed.jsonl",
        "slice_by": "expected",
        "sample": 250,
    }
    return run_nightly(
        {k: str(v) for k, v in (shared | tonight).items()}, folder / "notebooks/nightly.ipynb", 600
    )


def _step(number: int, title: str) -> None:
    print(f"\n== {number}. {title}\n", flush=True)


def _copy_missing(source: Path, target: Path) -> None:
    for path in source.rglob("*"):
        copy = target / path.relative_to(source)
        is_cached = path.parent.name in ("__pycache__", ".ipynb_checkpoints")
        if path.is_file() and not copy.exists() and not is_cached:
            with naming(copy):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
