"""The command `suggest`."""

from argparse import Namespace
from tempfile import TemporaryDirectory

from ..study.export.on_failures import NoFloor
from ..study.study import Study


def suggest(options: Namespace) -> int:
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
