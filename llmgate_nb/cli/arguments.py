"""Every command and its flags. None of the package is imported here, so that --help is quick."""

from argparse import ArgumentParser
from functools import partial
from pathlib import Path
from typing import Any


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
        (_advise, "advise:advise"),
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


def _value(to: Any, name: str, shown_as: str, about: str, **options: Any) -> None:
    """Add an argument that takes a value to a command, or to a group of its arguments."""
    to.add_argument(name, metavar=shown_as, help=about, **options)


_path = partial(_value, type=Path)


def _init(command: ArgumentParser) -> None:
    """Set up a project, with a notebook, a recipe and GitHub workflows. No file is overwritten."""
    _path(
        command,
        "folder",
        "DIR",
        "the repository's top folder (default: here)",
        nargs="?",
        default=Path(),
    )
    _value(
        command,
        "--app",
        "MODULE:FUNCTION",
        "write the recipe for your app (default: a starter app)",
    )
    _value(
        command,
        "--install",
        "SPEC",
        "where CI gets llmgate-nb, such as git+https://…@COMMIT (default: a wheel that init puts in .github/)",
    )


def _record(command: ArgumentParser) -> None:
    """Run your app on a recipe's inputs, and store its outputs. This needs your keys."""
    _path(command, "recipe", "RECIPE", "a NAME.record.yaml")
    _value(command, "--concurrency", "N", "cases at a time (default: 4)", type=int, default=4)
    which = command.add_mutually_exclusive_group()
    which.add_argument(
        "--missing",
        action="store_true",
        help="ask only for new or edited inputs; with `replay`, that is the default",
    )
    which.add_argument(
        "--fresh",
        action="store_true",
        help="ask for everything again, and use nothing that an earlier run stored",
    )
    variants = command.add_mutually_exclusive_group()
    variants.add_argument(
        "--variants",
        action="store_true",
        help="record the recipe's variants instead; asks only for what has changed",
    )
    _value(variants, "--variant", "NAME", "record this variant alone")


def _stamp(command: ArgumentParser) -> None:
    """Mark a recording as fresh without running the app. The reviewer sees your reason."""
    _path(command, "recipe", "RECIPE", "a NAME.record.yaml")
    _value(command, "--reason", "TEXT", "why the outputs are still right", required=True)


def _gate(command: ArgumentParser) -> None:
    """Run gates. Exit 0: every check held. 1: the outputs broke a check. 2: no answer."""
    _path(command, "gates", "GATE", "a gate file, or a glob", nargs="+")
    _value(
        command,
        "--cases",
        "FILE",
        "cases to check instead of the gate's own; may be repeated",
        action="append",
    )
    _path(command, "--json", "FILE", "write each verdict as a line of JSON")
    _path(command, "--failures", "FILE", "write every failure as JSON Lines")
    _path(command, "--junit", "FILE", "write the verdicts as JUnit XML")
    where = command.add_mutually_exclusive_group()
    _value(
        where,
        "--jobs",
        "N",
        "processes to use; it helps with 100,000 cases, or to replay a `command`",
        type=int,
        default=1,
    )
    _value(where, "--scheduler", "ADDRESS", "run on this Dask cluster")
    notebook = command.add_mutually_exclusive_group()
    _path(
        notebook,
        "--save-notebook",
        "FILE",
        "where the executed notebook goes (default: under .llmgate/)",
    )
    notebook.add_argument("--no-notebook", action="store_true", help="run without papermill")


def _accept(command: ArgumentParser) -> None:
    """Allow today's failures, by updating a gate's known_failures and baseline. Exits as `gate` then would."""
    _path(command, "gate", "GATE", "a gate file")
    _value(
        command, "--check", "ID", "only this check; may be repeated", action="append", default=[]
    )


def _advise(command: ArgumentParser) -> None:
    """Have the judges score the outputs that changed, for `diff`. Needs [lab]. Exit 2 if some got no score."""
    _path(command, "gate", "GATE", "a gate file, with its advisory file beside it")
    _value(command, "--base", "GIT_REF", "also score the outputs at this commit that lack advice")
    _path(
        command,
        "--reuse",
        "DIR",
        "a study's folder; its stored judgements are used instead of new calls",
    )
    _value(command, "--repeats", "N", "answers for each output (default: 1)", type=int, default=1)
    _value(command, "--concurrency", "N", "calls at a time (default: 8 for a chat model)", type=int)
    _value(command, "--max-calls", "N", "the most requests to make", type=int)


def _diff(command: ArgumentParser) -> None:
    """Show what a change did to a gate, its outputs, their scores and their cost. Exit 1 if the gate may be weaker."""
    _path(
        command,
        "gates",
        "GATE",
        "the old and the new gate; with --base, any gates or globs",
        nargs="+",
    )
    _value(command, "--base", "GIT_REF", "compare each gate with itself at this commit")
    _path(command, "--html", "FILE", "write the review, with every changed output, as one page")
    _path(command, "--markdown", "FILE", "write its summary, short enough for a GitHub comment")


def _nightly(command: ArgumentParser) -> None:
    """Have the judges read fresh outputs, and report any change. Exit 0 whatever the scores; 2 if the job is broken."""
    _value(command, "advisory", "ADVISORY", "a NAME.advisory.yaml")
    outputs = command.add_mutually_exclusive_group()
    _value(outputs, "--cases", "FILE", "fresh outputs, such as a day's logs or traces")
    outputs.add_argument(
        "--record", action="store_true", help="run the app afresh from the gate's recipe"
    )
    _value(command, "--history", "DIR", "where each night is kept (default: history)")
    _value(command, "--out", "DIR", "where the report goes (default: .llmgate/nightly/NAME)")
    command.add_argument(
        "-p",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        dest="parameters",
        help="a parameter of the notebook",
    )
    _path(
        command,
        "--notebook",
        "FILE",
        "your own copy (default: notebooks/nightly.ipynb if there is one)",
    )
    _value(
        command,
        "--time-limit",
        "SECONDS",
        "for the whole notebook (default: 3600)",
        type=int,
        default=3600,
    )
    _value(command, "--scheduler", "ADDRESS", "judge on this Dask cluster")
    command.add_argument(
        "--dry-run",
        action="store_true",
        help="print the Slack message, and send nothing to Slack or MLflow",
    )


def _suggest(command: ArgumentParser) -> None:
    """Learn checks from the `label` column and export them. Exit 1 if there is nothing to suggest."""
    _value(command, "cases", "CASES", "a file of cases, labelled pass or fail")
    _path(command, "--out", "GATE", "the gate file to write", required=True)
    _value(
        command,
        "--max-false-fail-rate",
        "RATE",
        "the share of good outputs that the checks may fail (default: 0.05)",
        type=float,
        default=0.05,
    )
    command.add_argument(
        "--on-failures",
        choices=["floor", "baseline", "known", "strict"],
        default="floor",
        help="what to do about checks that fail today (default: floor)",
    )


def _from_promptfoo(command: ArgumentParser) -> None:
    """Turn a promptfoo config into a gate. Exit 1 if part of it cannot be converted, 2 if it cannot be read."""
    _path(command, "config", "CONFIG", "promptfooconfig.yaml")
    _path(
        command,
        "--out",
        "DIR",
        "where the gate, its cases and the advisory file are written",
        required=True,
    )
    _path(
        command,
        "--results",
        "FILE",
        "the outputs, as `promptfoo eval -o FILE.json` wrote them (default: each providerOutput)",
    )
    command.add_argument("--force", action="store_true", help="replace files in DIR that differ")


def _demo(command: ArgumentParser) -> None:
    """Run the demo: judge, see the flips, export a gate, replay edits of an app, report nightly, and review."""
    _path(
        command,
        "folder",
        "DIR",
        "where the notebooks are copied and run (default: llmgate-demo); files already there are kept",
        nargs="?",
        default=Path("llmgate-demo"),
    )


def _schema(command: ArgumentParser) -> None:
    """Print the JSON Schema of gate files, for an editor's completion."""
