"""The command `demo`."""

import io
import os
import shlex
import sys
import textwrap
from argparse import Namespace
from contextlib import redirect_stderr, redirect_stdout
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any

from .. import nightly
from ..common.errors import LlmgateError
from ..common.files import notebooks_folder, relative
from ..common.yaml_write import dump
from ..integrations.load import load
from ..judges.registry import judge_keys
from ..nightly.slack import WEBHOOK
from ..runner.kernel import run_on_kernel
from ..study.advisory import read_advisory
from ..study.study import Study
from .demo_files import APP, CHANGES, changed_copy, copy_missing, gate_on
from .main import main
from .nightly import run_nightly


def demo(options: Namespace) -> int:
    folder: Path = options.folder
    notebooks, data = folder / "notebooks", folder / "notebooks" / "data"
    gate = folder / "exports" / "support.gate.yaml"
    executed = (folder / "executed").absolute()
    copy_missing(notebooks_folder(), notebooks)

    _step(1, "Judge each output 5 times (explore.ipynb, on stored judgements)")
    run_on_kernel(notebooks / "explore.ipynb", executed / "explore.ipynb")
    stability = Study(data / "study", load(data / "support.jsonl")).stability()
    for result in stability:
        print(f"  {result.judge}: {result}")

    _step(2, "Export checks to the gate and judges to the advisory file (export.ipynb)")
    run_on_kernel(notebooks / "export.ipynb", executed / "export.ipynb")
    advisory = gate.with_name("support.advisory.yaml")
    flipping = [j for j in read_advisory(advisory).judges if stability[j.id].ruling == "flips"]
    print(f"  The judge that flipped may only advise. From {relative(advisory)}:\n")
    print(textwrap.indent(dump([judge_keys(judge) for judge in flipping]).rstrip(), "  "))

    for number, change in enumerate(CHANGES, 3):
        _step(number, change.title)
        print(textwrap.indent(change.diff(), "  "), end="\n\n")
        with changed_copy(change, gate) as copied_gate:
            _run_gate(copied_gate, executed / f"gate-{change.name}.ipynb", change.exit_code)

    _step(6, "A worse prompt is red once it is recorded: these are the outputs of a chatty one")
    worse = data / "support-regressed.jsonl"
    _run_gate(gate, executed / "gate-worse-prompt.ipynb", 1, f"--cases={relative(worse)}")

    _step(7, "Report nightly: ten nights on samples of the recording, then the worse prompt")
    if _nights(advisory, data, folder):
        raise LlmgateError("the nightly job is broken")

    _step(8, "Advise the reviewer of that prompt change, from the stored judgements")
    _review(gate, data, folder)

    print("\nNo step called a model or needed a key.")
    print(f"The edits were made in a copy. Try your own in {relative(notebooks / APP)}, then run:")
    print(f"  llmgate-nb gate {shlex.quote(relative(gate))}")
    print(f"The executed notebooks are in {relative(executed)}.")
    print(
        f"Open JupyterLab with `make lab` in a clone, or: jupyter lab {shlex.quote(relative(folder))}"
    )
    return 0


def _run_gate(gate: Path, notebook: Path, expected: int, *flags: str) -> None:
    print(f"$ llmgate-nb gate {shlex.join([relative(gate), *flags])}", flush=True)
    with redirect_stderr(sys.stdout):  # Here a gate's error is part of the story.
        code = main(["gate", f"--save-notebook={notebook}", *flags, "--", str(gate)])
    if code == 130:  # `main` turns Ctrl-C into this.
        raise KeyboardInterrupt
    if code != expected:
        raise LlmgateError(
            f"the gate exited {code}, not {expected}; run the demo in an empty folder"
        )
    print(f"Exit code {code}.")


def _review(gate: Path, data: Path, folder: Path) -> None:
    sides = [
        gate_on(gate, data / cases, folder / "review" / side)
        for side, cases in (("before", "support.jsonl"), ("after", "support-regressed.jsonl"))
    ]
    commands = [["advise", relative(side), f"--reuse={relative(data / 'study')}"] for side in sides]
    commands.append(["diff", *map(relative, sides), f"--html={relative(folder / 'review.html')}"])
    for command in commands:
        print(f"$ llmgate-nb {shlex.join(command)}", flush=True)
        with redirect_stdout(io.StringIO()) as printed:
            code = main(command)
        if code == 130:
            raise KeyboardInterrupt
        if code:
            raise LlmgateError(f"{command[0]} exited {code}; run the demo in an empty folder")
    # The cases that follow the tables are easier to read on the page.
    print("", printed.getvalue().partition("\n\nNewly failing")[0], sep="\n")
    print(f"\nEvery changed output is in {relative(folder / 'review.html')}. Open it in a browser.")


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
