"""Fuzz a reader with atheris. Only LlmgateError may come out.

python benchmarks/fuzz.py gate|cases -max_total_time=600
"""

import sys
from collections import deque
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import atheris

with atheris.instrument_imports(include=["llmgate_nb"]):
    from llmgate_nb.cases.read import read_cases
    from llmgate_nb.checks.base import Check, check_types
    from llmgate_nb.common.errors import LlmgateError
    from llmgate_nb.common.spec import fields
    from llmgate_nb.gate.file import read_gate

STORED = Path(__file__).parents[1] / "tests" / "stored"
SCRATCH = Path(mkdtemp())
SEEDS = {
    "gate": [(STORED / "exports/app.gate.yaml").read_bytes()]
    + [
        f"format: 1\nchecks:\n- {{type: {name}, {key}: [a]}}\n- type: {name}\n  {key}: 1\n".encode()
        for name, kind in check_types().items()
        for key in fields(kind).keys() - fields(Check).keys() | {"path"}
        if name != "python"
    ],
    "cases": [
        b'{"id": 1, "output": [{"role": "assistant", "content": "a"}], "contexts": "[\'a\' \'b\']", "label": "pass"}\n',
        b'[{"response": "a", "group": 1.5, "tools": "[]"}, {"question": {}}]',
        b'Title\r\nID;Output;Contexts;Label\r\n1;"a\n""b""";["x"];yes\r\n',
    ],
}


def gate(data: bytes) -> None:
    # Such a gate would read other files, or import a module by a made-up name.
    if b"value_file" not in data and b"python" not in data:
        (SCRATCH / "gate.yaml").write_bytes(data)
        with suppress(LlmgateError):
            read_gate(SCRATCH / "gate.yaml")


def cases(data: bytes) -> None:
    for suffix in ("jsonl", "json", "csv", "tsv"):
        (path := SCRATCH / f"cases.{suffix}").write_bytes(data)
        with suppress(LlmgateError):
            deque(read_cases({path.name: path}, {}, labels=True), maxlen=0)


if __name__ == "__main__":
    reader, corpus = sys.argv[1], SCRATCH / "corpus"
    corpus.mkdir()
    for number, seed in enumerate(SEEDS[reader]):
        (corpus / str(number)).write_bytes(seed)
    atheris.Setup(
        [sys.argv[0], str(corpus), "-timeout=20", *sys.argv[2:]],
        {"gate": gate, "cases": cases}[reader],
    )
    atheris.Fuzz()
