"""The command `suggest`."""

from argparse import Namespace
from tempfile import TemporaryDirectory

from ..study.export.on_failures import BY_CHANCE, TooFewPass
from ..study.study import Study


def suggest(options: Namespace) -> int:
    with TemporaryDirectory() as folder:
        study = Study(folder, options.cases)
        picks = study.suggest(max_false_fail_rate=options.max_false_fail_rate)
        print(f"{picks!r}\n", flush=True)
        choices = dict.fromkeys((c.id for c in picks), options.on_failures)
        choices |= {c.id: "strict" for c in picks if c.leak and options.on_failures in BY_CHANCE}
        while picks:
            try:
                study.export(options.out, picks, on_failures=choices)
                return 0
            except TooFewPass as error:
                print(
                    f"Too few cases pass {error.check} for a {options.on_failures}, "
                    "so its failures are listed as known."
                )
                choices[error.check] = "known"
    print("No gate was written.")
    return 1
