"""The entry point. Subcommands import their machinery only when they run, so --help is quick."""

import argparse
import io
import sys
from collections.abc import Sequence

from ..common.errors import LlmgateError, one_line
from . import (
    accept,
    demo,
    diff,
    from_promptfoo,
    gate,
    init,
    nightly,
    record,
    schema,
    stamp,
    suggest,
)


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    options, unknown = parser().parse_known_args(arguments)
    try:
        if unknown:
            if "abandon" in options:
                options.abandon(options)
            raise LlmgateError(f"unknown arguments: {' '.join(unknown)}; see --help")
        return int(options.run(options))
    except LlmgateError as error:
        problem = str(error)
    except KeyboardInterrupt:
        return 130
    except Exception as error:  # Python would exit 1, which says that the outputs broke a check.
        problem = f"unexpected {type(error).__name__}: {error}"
    print(one_line(f"ERROR: {problem}"), file=sys.stderr)
    return 2


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(prog="llmgate-nb", description="Judges advise; structure gates.")
    commands = main.add_subparsers(required=True, metavar="COMMAND")
    for module in (
        init,
        record,
        stamp,
        gate,
        accept,
        diff,
        nightly,
        suggest,
        from_promptfoo,
        demo,
        schema,
    ):
        name = module.__name__.rpartition(".")[2].replace("_", "-")
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return main
