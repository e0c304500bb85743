"""Every command and its flags. Nothing else is imported here, so that --help is quick."""

from argparse import ArgumentParser
from pathlib import Path


def parser() -> ArgumentParser:
    """The parsed options name, as `run`, the `module:function` in this package that does the work."""
    main = ArgumentParser(prog="llmgate-nb", description="Judges advise; structure gates.")
    commands = main.add_subparsers(required=True, metavar="COMMAND")
    for add_arguments, run in (
        (_init, "starter.lay_out:init"),
        (_record, "recording:record"),
        (_stamp, "recording:stamp"),
        (_gate, "gate:gate"),
        (_accept, "review:accept"),
        (_diff, "review:diff"),
        (_nightly, "nightly:nightly"),
        (_suggest, "suggest:suggest"),
        (_from_promptfoo, "from_promptfoo:from_promptfoo"),
        (_demo, "demo:demo"),
        (_schema, "gate:schema"),
    ):
        name, about = run.partition(":")[2].replace("_", "-"), add_arguments.__doc__
        command = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        add_arguments(command)
        command.set_defaults(run=run)
    return main


def _init(command: ArgumentParser) -> None:
    """Lay out a project: a notebook, a recipe and GitHub workflows. No file is overwritten."""
    command.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="the repository's top folder (default: here)",
    )
    command.add_argument(
        "--install",
        metavar="SPEC",
        help="what CI has pip install, such as git+https://…@COMMIT (default: a wheel that is written to .github/)",
    )


def _record(command: ArgumentParser) -> None:
    """Run the app on a recipe's inputs, and write the recording and its stamp."""
    command.add_argument("recipe", type=Path, metavar="RECIPE", help="a NAME.record.yaml")
    command.add_argument(
        "--concurrency", type=int, default=4, metavar="N", help="calls at a time (default: 4)"
    )


def _stamp(command: ArgumentParser) -> None:
    """Mark a recording as fresh without running the app. The reviewer sees your reason."""
    command.add_argument("recipe", type=Path, metavar="RECIPE", help="a NAME.record.yaml")
    command.add_argument(
        "--reason", required=True, metavar="TEXT", help="why these outputs hold for these sources"
    )


def _gate(command: ArgumentParser) -> None:
    """Run gates. Exit 0: every check held. 1: the outputs broke a check. 2: no answer."""
    command.add_argument(
        "gates", nargs="+", type=Path, metavar="GATE", help="a gate file, or a glob"
    )
    command.add_argument(
        "--cases",
        action="append",
        metavar="FILE",
        help="cases to check instead of the gate's own; may be repeated",
    )
    command.add_argument(
        "--json", type=Path, metavar="FILE", help="write each verdict as a line of JSON"
    )
    command.add_argument(
        "--failures", type=Path, metavar="FILE", help="write every failure as JSON Lines"
    )
    command.add_argument(
        "--junit", type=Path, metavar="FILE", help="write the verdicts as JUnit XML"
    )
    where = command.add_mutually_exclusive_group()
    where.add_argument(
        "--jobs",
        type=int,
        default=1,
        metavar="N",
        help="processes to use; worth it from some 100,000 cases",
    )
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    notebook = command.add_mutually_exclusive_group()
    notebook.add_argument(
        "--save-notebook",
        type=Path,
        metavar="FILE",
        help="where the executed notebook goes (default: under .llmgate/)",
    )
    notebook.add_argument("--no-notebook", action="store_true", help="run without papermill")


def _accept(command: ArgumentParser) -> None:
    """Rewrite a gate's known_failures from its present results. Exit 1 if it is still red."""
    command.add_argument("gate", type=Path, metavar="GATE", help="a gate file")
    command.add_argument(
        "--check",
        action="append",
        default=[],
        metavar="ID",
        help="only this check; may be repeated",
    )


def _diff(command: ArgumentParser) -> None:
    """Tell what a change did to a gate and to its outputs. Exit 1 if the gate may be weaker."""
    command.add_argument(
        "gates",
        nargs="+",
        type=Path,
        metavar="GATE",
        help="the old and the new gate; with --base, any gates or globs",
    )
    command.add_argument(
        "--base", metavar="GIT_REF", help="compare each gate with itself at this commit"
    )


def _nightly(command: ArgumentParser) -> None:
    """Run the nightly notebook on an advisory file. Exit 0 whatever the scores; 2 if the job is broken."""
    command.add_argument("advisory", metavar="ADVISORY", help="a NAME.advisory.yaml")
    outputs = command.add_mutually_exclusive_group()
    outputs.add_argument(
        "--cases", metavar="FILE", help="fresh outputs, such as a day's logs or traces"
    )
    outputs.add_argument(
        "--record", action="store_true", help="run the app afresh from the gate's recipe"
    )
    command.add_argument(
        "--history", metavar="DIR", help="where each night is kept (default: history)"
    )
    command.add_argument(
        "--out", metavar="DIR", help="where the report goes (default: .llmgate/nightly/NAME)"
    )
    command.add_argument(
        "-p",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        dest="parameters",
        help="a parameter of the notebook",
    )
    command.add_argument(
        "--notebook",
        type=Path,
        metavar="FILE",
        help="your own copy (default: notebooks/nightly.ipynb if there is one)",
    )
    command.add_argument(
        "--time-limit",
        type=int,
        default=3600,
        metavar="SECONDS",
        help="for the whole notebook (default: 3600)",
    )
    command.add_argument("--scheduler", metavar="ADDRESS", help="judge on this Dask cluster")
    command.add_argument(
        "--dry-run",
        action="store_true",
        help="print the Slack message, and send nothing to Slack or MLflow",
    )


def _suggest(command: ArgumentParser) -> None:
    """Learn checks from the `label` column and export them. Exit 1 if there is nothing to suggest."""
    command.add_argument("cases", metavar="CASES", help="a file of cases, labelled pass or fail")
    command.add_argument(
        "--out", required=True, type=Path, metavar="GATE", help="the gate file to write"
    )
    command.add_argument(
        "--max-false-fail-rate",
        type=float,
        default=0.05,
        metavar="RATE",
        help="the share of good outputs that the checks may fail (default: 0.05)",
    )
    command.add_argument(
        "--on-failures",
        choices=["floor", "known", "strict"],
        default="floor",
        help="what to do about checks that fail today (default: floor)",
    )


def _from_promptfoo(command: ArgumentParser) -> None:
    """Turn a promptfoo config into a gate. Exit 1 if something is left behind, 2 if it cannot be read."""
    command.add_argument("config", type=Path, metavar="CONFIG", help="promptfooconfig.yaml")
    command.add_argument(
        "--out",
        required=True,
        type=Path,
        metavar="DIR",
        help="where the gate, its cases and the advisory file are written",
    )
    command.add_argument(
        "--results",
        type=Path,
        metavar="FILE",
        help="the outputs, as `promptfoo eval -o FILE.json` wrote them (default: each providerOutput)",
    )
    command.add_argument("--force", action="store_true", help="replace files in DIR that differ")


def _demo(command: ArgumentParser) -> None:
    """Run the demo: judge, see the flips, export a gate, run it green and red, and report nightly."""
    command.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path("llmgate-demo"),
        metavar="DIR",
        help="where the notebooks are copied and run (default: llmgate-demo); files already there are kept",
    )


def _schema(command: ArgumentParser) -> None:
    """Print the JSON Schema of gate files, for an editor's completion."""
