"""Mark a recording as fresh without running the app. The reviewer sees your reason."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", type=Path, metavar="RECIPE", help="a NAME.record.yaml")
    parser.add_argument(
        "--reason", required=True, metavar="TEXT", help="why these outputs hold for these sources"
    )


def run(options: argparse.Namespace) -> int:
    from ..common.files import relative
    from ..recording.manual_stamp import stamp
    from ..recording.recipe import read_recipe

    recipe = read_recipe(options.recipe)
    stamp(recipe, options.reason)
    print(f"Stamped. Commit {relative(recipe.stamp)}.")
    return 0
