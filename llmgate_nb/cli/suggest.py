"""Learn checks from the `label` column and export them. Exit 1 if there is nothing to suggest."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", metavar="CASES", help="a file of cases, labelled pass or fail")
    parser.add_argument(
        "--out", required=True, type=Path, metavar="GATE", help="the gate file to write"
    )
    parser.add_argument(
        "--max-false-fail-rate",
        type=float,
        default=0.05,
        metavar="RATE",
        help="the share of good outputs that the checks may fail (default: 0.05)",
    )
    parser.add_argument(
        "--on-failures",
        choices=["floor", "known", "strict"],
        default="floor",
        help="how to settle checks that fail today (default: floor)",
    )


def run(options: argparse.Namespace) -> int:
    from tempfile import TemporaryDirectory

    from ..common.extras import needs

    with needs("lab"):
        from ..study.export.on_failures import NoFloor
        from ..study.study import Study

    with TemporaryDirectory() as folder:
        study = Study(folder, options.cases)
        picks = study.suggest(max_false_fail_rate=options.max_false_fail_rate)
        print(f"{picks!r}\n", flush=True)
        choices = dict.fromkeys((c.id for c in picks), options.on_failures)
        choices |= {c.id: "strict" for c in picks if c.leak and options.on_failures == "floor"}
        while picks:
            try:
                study.export(options.out, picks, on_failures=choices)
                return 0
            except NoFloor as error:
                print(
                    f"Too few cases pass {error.check} for a floor, so its failures are listed as known."
                )
                choices[error.check] = "known"
    print("No gate was written.")
    return 1
