"""The entry point: run one command, and turn whatever stops it into an exit code."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module

from ..common.errors import LlmgateError, details_of, one_line, quoted
from ..common.extras import needs
from .arguments import parser as parser

_NEED_LAB = ("advise", "demo", "nightly", "suggest")


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    options, unknown = parser().parse_known_args(arguments)
    module, _, function = options.run.partition(":")
    if function == "gate" and arguments is None:  # The whole process is this one command.
        # Most objects belong to modules and last to the end, so searching them for cycles is waste.
        gc.set_threshold(10_000)
        atexit.register(gc.freeze)
        # nbformat's usual validator takes longer to compile than this one takes for our small notebook.
        os.environ.setdefault("NBFORMAT_VALIDATOR", "jsonschema")
    try:
        with needs("lab") if module in _NEED_LAB else nullcontext():
            command = import_module(f".{module}", __package__)
        if unknown:
            if function == "gate":
                command.abandon(options)
            raise LlmgateError(f"unknown arguments: {' '.join(unknown)}; see --help")
        return int(getattr(command, function)(options))
    except LlmgateError as error:
        problem, details = str(error), details_of(error)
    except KeyboardInterrupt:
        return 130
    except Exception as error:  # Python would exit 1, which says that the outputs broke a check.
        problem, details = f"unexpected {type(error).__name__}: {error}", []
    print(one_line(f"ERROR: {problem}"), *quoted(details), sep="\n", file=sys.stderr)
    return 2
