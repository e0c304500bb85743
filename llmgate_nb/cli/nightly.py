"""Run the nightly notebook on an advisory file. Exit 0 whatever the scores; 2 if the job is broken."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("advisory", metavar="ADVISORY", help="a NAME.advisory.yaml")
    outputs = parser.add_mutually_exclusive_group()
    outputs.add_argument(
        "--cases", metavar="FILE", help="fresh outputs, such as a day's logs or traces"
    )
    outputs.add_argument(
        "--record", action="store_true", help="run the app afresh from the gate's recipe"
    )
    parser.add_argument(
        "--history", metavar="DIR", help="where each night is kept (default: history)"
    )
    parser.add_argument(
        "--out", metavar="DIR", help="where the report goes (default: .llmgate/nightly/NAME)"
    )
    parser.add_argument(
        "-p",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        dest="parameters",
        help="a parameter of the notebook",
    )
    parser.add_argument(
        "--notebook",
        type=Path,
        metavar="FILE",
        help="your own copy (default: notebooks/nightly.ipynb if there is one)",
    )
    parser.add_argument(
        "--time-limit",
        type=int,
        default=3600,
        metavar="SECONDS",
        help="for the whole notebook (default: 3600)",
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="judge on this Dask cluster")
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="print the Slack message, and send nothing to Slack or MLflow",
    )


def run(options: argparse.Namespace) -> int:
    from ..common.extras import needs

    with needs("lab"):
        from .run_nightly import run_nightly

    flags = {
        key: getattr(options, key)
        for key in ("advisory", "cases", "record", "history", "out", "scheduler", "dry_run")
    }
    parameters = dict(options.parameters) | {
        key: value for key, value in flags.items() if value not in (None, False)
    }
    return run_nightly(parameters, options.notebook, options.time_limit)
