"""Rewrite a gate's known_failures from its present results. Exit 1 if it is still red."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("gate", type=Path, metavar="GATE", help="a gate file")
    parser.add_argument(
        "--check",
        action="append",
        default=[],
        metavar="ID",
        help="only this check; may be repeated",
    )


def run(options: argparse.Namespace) -> int:
    from ..common.errors import one_line
    from ..gate.run import run_gate
    from ..review.accept import accept

    lines = accept(options.gate, options.check) or ["There is nothing to accept or take off."]
    verdict = run_gate(options.gate)
    print("\n".join(map(one_line, lines)))
    print("The gate is green." if verdict else f"\nThe gate is still red.\n{verdict}")
    return verdict.exit_code
