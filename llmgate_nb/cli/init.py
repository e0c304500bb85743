"""Lay out a project: a notebook, a recipe and GitHub workflows. No file is overwritten."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="the repository's top folder (default: here)",
    )
    parser.add_argument(
        "--install",
        metavar="SPEC",
        help="what CI has pip install, such as git+https://…@COMMIT (default: a wheel that is written to .github/)",
    )


def run(options: argparse.Namespace) -> int:
    from .starter.lay_out import lay_out

    print("\n".join(lay_out(options.folder, options.install)))
    return 0
