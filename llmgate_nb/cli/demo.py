"""Run the demo: judge, see the flips, export a gate, run it green and red, and report nightly."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path("llmgate-demo"),
        metavar="DIR",
        help="where the notebooks are copied and run (default: llmgate-demo); files already there are kept",
    )


def run(options: argparse.Namespace) -> int:
    from ..common.extras import needs

    with needs("lab"):
        from .demo_steps import run_demo
    return run_demo(options.folder)
