"""Tell what a change did to a gate and to its outputs. Exit 1 if the gate may be weaker."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..review.report import Review


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "gates",
        nargs="+",
        type=Path,
        metavar="GATE",
        help="the old and the new gate; with --base, any gates or globs",
    )
    parser.add_argument(
        "--base", metavar="GIT_REF", help="compare each gate with itself at this commit"
    )


def run(options: argparse.Namespace) -> int:
    import os

    from ..gate import github

    weaker = False
    for number, review in enumerate(_reviews(options.gates, options.base)):
        print("\n" * bool(number) + str(review))
        github.add_to_summary(review.markdown())
        if review.weaker and os.environ.get("GITHUB_ACTIONS") == "true":
            print(
                github.annotation(
                    "warning", review.changes[0].words, title=f"{review.gate} may be weaker"
                )
            )
        weaker |= review.weaker
    return int(weaker)


def _reviews(gates: list[Path], base: str | None) -> Iterator["Review"]:
    from ..common.errors import LlmgateError
    from ..common.files import expanded, relative
    from ..review.report import review
    from ..review.version import checked_out

    if base is None:
        if len(gates) != 2:
            raise LlmgateError("name the old and the new gate, or a gate and --base GIT_REF")
        yield review(relative(gates[1]), gates[0], gates[1])
        return
    with checked_out(base) as (top, copy):
        for gate in gates:
            pattern = relative(gate, top)
            names = {
                relative(p, root)
                for root in (top, copy)
                for p in expanded(pattern, root)
                if p.exists()
            }
            if not names or pattern.startswith("../"):
                raise LlmgateError(f"{gate}: no such gate in this repository, now or at {base}")
            for name in sorted(names):
                yield review(
                    name,
                    *(p if p.exists() else None for p in (copy / name, top / name)),
                    same_gate=True,
                )
