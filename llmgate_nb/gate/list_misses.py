"""A program that lists a gate's misses as data: python -m llmgate_nb.gate.list_misses GATE OUT.

Export runs it in fresh processes, to see whether a check always gives the same answer.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..common.errors import LlmgateError
from ..common.jsontext import encode
from .file import read_gate
from .outputs import gate_cases
from .results import run_checks


class ListedMiss(NamedTuple):
    check: str
    case: str
    is_error: bool
    flipped: bool


def _misses(path: Path) -> Iterator[ListedMiss]:
    gate = read_gate(path)
    results = run_checks(gate.checks, gate_cases(gate))
    for n, misses in results.by_case().items():
        for check, miss in misses.items():
            yield ListedMiss(check, str(results.cases[n].id), miss.kind == "error", miss.flipped)


if __name__ == "__main__":
    try:
        Path(sys.argv[2]).write_bytes(encode(list(_misses(Path(sys.argv[1])))))
    except LlmgateError as error:
        sys.exit(str(error))
