"""Other evaluation tools' files, which hold no plain cases. Each gets advice on what does read it."""

import re
from pathlib import Path

from ..common.files import ENCODING

_HEAD = 1 << 16  # Characters. The keys that tell a tool's file come early.
_INSPECT = (
    "this is a log of Inspect. Open it in Python with inspect_ai.log.read_eval_log, and then: "
    'lg.load([{"input": s.input, "output": s.output.completion} for s in log.samples])'
)
_BY_KEYS = (
    (
        r'"evalId"\s*:|"results"\s*:\s*\{\s*"version"',
        "these are results of promptfoo. To make a gate of them, run: "
        "llmgate-nb from-promptfoo promptfooconfig.yaml --results FILE --out exports",
    ),
    (
        r'"(?:testCases|conversationalTestCases)"\s*:',
        "this is a test run of DeepEval. In Python, lg.load(FILE) reads its cases, and "
        "study.export then writes them in a form that a gate reads",
    ),
    (
        r'"(?:resourceSpans|resource_spans)"\s*:',
        "these are traces. In Python, lg.load(FILE) reads them as cases, and "
        "study.export then writes them in a form that a gate reads",
    ),
    (r'(?s)"eval"\s*:\s*\{.*?"task_id"\s*:', _INSPECT),
)


def advice_for(path: Path) -> str | None:
    """For a file that is not a list of cases."""
    if path.suffix.lower() == ".eval":
        return _INSPECT
    if path.suffix.lower() != ".json" or not path.is_file():
        return None
    with path.open(encoding=ENCODING, errors="replace") as file:
        head = file.read(_HEAD)
    return next((advice for keys, advice in _BY_KEYS if re.search(keys, head)), None)
