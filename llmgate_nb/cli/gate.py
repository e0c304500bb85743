"""Run gates. Exit 0: every check held. 1: the outputs broke a check. 2: no answer."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "gates", nargs="+", type=Path, metavar="GATE", help="a gate file, or a glob"
    )
    parser.add_argument(
        "--cases",
        action="append",
        metavar="FILE",
        help="cases to check instead of the gate's own; may be repeated",
    )
    parser.add_argument(
        "--json", type=Path, metavar="FILE", help="write each verdict as a line of JSON"
    )
    parser.add_argument(
        "--failures", type=Path, metavar="FILE", help="write every failure as JSON Lines"
    )
    parser.add_argument(
        "--junit", type=Path, metavar="FILE", help="write the verdicts as JUnit XML"
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--jobs",
        type=int,
        default=1,
        metavar="N",
        help="processes to use; worth it from some 100,000 cases",
    )
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    parser.set_defaults(abandon=abandon)
    notebook = parser.add_mutually_exclusive_group()
    notebook.add_argument(
        "--save-notebook",
        type=Path,
        metavar="FILE",
        help="where the executed notebook goes (default: under .llmgate/)",
    )
    notebook.add_argument("--no-notebook", action="store_true", help="run without papermill")


def run(options: argparse.Namespace) -> int:
    from .run_gates import run_gates

    return run_gates(
        options.gates,
        cases=options.cases,
        json=options.json,
        failures=options.failures,
        junit=options.junit,
        jobs=options.jobs,
        scheduler=options.scheduler,
        notebook=options.save_notebook or not options.no_notebook,
    )


def abandon(options: argparse.Namespace) -> None:
    """The command line is wrong, and an earlier run's reports must not stand for this one."""
    from ..gate.output_files import clear

    reports = (options.json, options.failures, options.junit)
    clear([path for path in reports if path], options.gates, options.cases)
