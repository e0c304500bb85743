"""Whole-process time and memory of the gate, alternating with its peers, which must fail the same cases.

python benchmarks/speed.py BASE_ENVIRONMENT [--promptfoo COMMAND] [--deepeval PYTHON]
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import workload

QUIET = {
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "DEEPEVAL_TELEMETRY_OPT_OUT": "YES",
}
OFFLINE = ["unshare", "-rn"]  # The peers call home even when told not to.
# A child's peak memory starts at its parent's, so a small process runs it.
TIMER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=open("printed", "w"), stderr=subprocess.DEVNULL)
seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(code, seconds, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


class Tool(NamedTuple):
    command: list[str | Path]
    failing: Callable[[Path], set[str]] | None = None  # From a run of its own, which is not timed.


def once(command: list[str | Path], folder: Path) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU, and the MB of its largest process."""
    environment = os.environ | QUIET | {"PROMPTFOO_CONFIG_DIR": str(folder / "config")}
    code, seconds, cpu, kilobytes = subprocess.check_output(
        [sys.executable, "-S", "-c", TIMER, *command], cwd=folder, env=environment, text=True
    ).split()
    if code not in ("0", "1", "100"):
        sys.exit(f"{command} exited with {code}")
    return float(seconds), float(cpu), int(kilobytes) / 1024


def ours(environment: Path, *flags: str) -> Tool:
    command: list[str | Path] = [environment / "bin/llmgate-nb", "gate", "speed.gate.yaml", *flags]

    def failing(folder: Path) -> set[str]:
        once([*command, "--failures", "failures"], folder)
        return {
            json.loads(line)["case"] for line in (folder / "failures").read_bytes().splitlines()
        }

    return Tool(command, failing)


def promptfoo(program: Path, concurrency: int) -> Tool:
    flags = "--no-cache --no-write --no-table --no-progress-bar --no-share"
    command = [
        *OFFLINE,
        program,
        "eval",
        "-c",
        "promptfooconfig.json",
        "-j",
        str(concurrency),
        *flags.split(),
    ]

    def failing(folder: Path) -> set[str]:
        workload.for_promptfoo(folder)
        once([*command, "-o", "results.json"], folder)
        results = json.loads((folder / "results.json").read_bytes())["results"]["results"]
        return {result["testCase"]["description"] for result in results if not result["success"]}

    return Tool(command, failing)


def deepeval(python: Path) -> Tool:
    return printing_ids([*OFFLINE, python, Path(__file__).with_name("with_deepeval.py").absolute()])


def printing_ids(command: list[str | Path]) -> Tool:
    def failing(folder: Path) -> set[str]:
        once(command, folder)
        return set((folder / "printed").read_text().split())

    return Tool(command, failing)


def bare_loop(environment: Path) -> Tool:
    program = Path(__file__).with_name("bare_loop.py").absolute()
    return printing_ids([environment / "bin/python", program])


def race(cases: int, runs: int, tools: dict[str, Tool], gate: str = workload.GATE) -> None:
    with TemporaryDirectory() as scratch:
        bad = workload.lay_out(folder := Path(scratch, "work"), cases, gate)
        for name, tool in tools.items():
            if tool.failing and tool.failing(folder) != bad:
                sys.exit(f"{name} does not fail exactly the {len(bad):,} bad cases")
        results = [[once(tool.command, folder) for tool in tools.values()] for _ in range(runs)]
    print(f"{cases:,} cases, {len(bad):,} bad; median of {runs}")
    for name, measured in zip(tools, zip(*results, strict=True), strict=True):
        seconds, cpu, memory = zip(*measured, strict=True)
        print(
            f"  {name}: {median(seconds):.3f} s ({min(seconds):.3f} to {max(seconds):.3f}), "
            f"{median(cpu):.3f} s of CPU, {max(memory):.0f} MB",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("base", "--promptfoo", "--deepeval"):
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    options = parser.parse_args()
    base = options.base
    peer = {
        f"promptfoo -j {n}": promptfoo(options.promptfoo, n) for n in (4, 32) if options.promptfoo
    }
    race(
        10,
        7,
        {
            "papermill": ours(base),
            "papermill beside JupyterLab": ours(Path(sys.prefix)),
            "--help": Tool([base / "bin/llmgate-nb", "--help"]),
            "import": Tool([base / "bin/python", "-c", "import llmgate_nb"]),
            **peer,
        },
    )
    race(10_000, 3, {"papermill": ours(base), **peer})
    other = {"DeepEval": deepeval(options.deepeval)} if options.deepeval else {}
    race(1000, 7, {"--no-notebook": ours(base, "--no-notebook"), **other})
    race(300_000, 3, {"papermill": ours(base), "bare loop": bare_loop(base)})
    fixed = {"papermill, fixed values": ours(base), "bare loop": bare_loop(base)}
    race(300_000, 3, fixed, workload.FIXED_GATE)
    race(1_000_000, 3, {f"papermill, --jobs {n}": ours(base, f"--jobs={n}") for n in (1, 2)})
    [packages] = base.glob("lib/*/site-packages")
    installers = [
        f"--exclude={name}"
        for name in ("pip", "pip-*", "setuptools*", "pkg_resources", "_distutils_hack")
    ]
    size = subprocess.check_output(["du", "-sk", *installers, packages], text=True).split()[0]
    print(f"base install: {int(size) / 1024:.1f} MB")


if __name__ == "__main__":
    main()
