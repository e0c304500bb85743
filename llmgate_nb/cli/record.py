"""Run the app on a recipe's inputs, and write the recording and its stamp."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", type=Path, metavar="RECIPE", help="a NAME.record.yaml")
    parser.add_argument(
        "--concurrency", type=int, default=4, metavar="N", help="calls at a time (default: 4)"
    )


def run(options: argparse.Namespace) -> int:
    from ..common.errors import LlmgateError, count, one_line
    from ..common.files import relative
    from ..recording.recipe import read_recipe
    from ..recording.record import record

    if options.concurrency < 1:
        raise LlmgateError("--concurrency must be 1 or more")
    recipe = read_recipe(options.recipe)
    cases, resumed, crashes = record(recipe, concurrency=options.concurrency)
    lines = [
        f"Recorded {count(cases, 'case')}"
        + f", {resumed:,} of them in an earlier run" * bool(resumed)
        + "."
    ]
    if crashes:
        lines.append(
            f"Warning: the app crashed on {count(len(crashes), 'case')}, which no gate will pass:"
        )
        lines += [f"  case {name}: {problem}" for name, problem in list(crashes.items())[:5]]
        lines.append("Run it again to ask for those alone.")
    lines.append(f"Commit {relative(recipe.cases)} and {relative(recipe.stamp)}.")
    print("\n".join(map(one_line, lines)))
    return 0
