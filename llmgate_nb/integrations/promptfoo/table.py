"""Tests in a CSV file, where `__expected` columns hold the assertions."""

import csv
import io
import re
from typing import Any

from ...cases.rows import RowError, csv_dialect, naming_rows
from ...common.errors import LlmgateError, count
from ...common.files import ENCODING
from .values import Files

# Any other prefix is part of a text to equal, so the types that we lack must be known too.
_TYPES = (
    r"(?:agent|llm|search)-rubric|(?:answer|context|conversation)-relevance|context-(?:faithfulness|recall)"
    r"|(?:model-graded-)?factuality|model-graded-closedqa|g-eval|similar(?::cosine|:dot|:euclidean)?"
    r"|i?contains(?:-all|-any)?|(?:is|contains)-(?:html|json|sql|xml)|equals|regex|starts-with|word-count"
    r"|is-refusal|is-valid-(?:function|openai-function|openai-tools)-call|tool-call-f1|skill-used"
    r"|levenshtein|rouge-[lns]|bleu|gleu|meteor|perplexity(?:-score)?|cost|latency|finish-reason"
    r"|classifier|guardrails|moderation|pi|javascript|python|ruby|webhook"
    r"|trajectory:[a-z-]+|trace-(?:error-spans|span-count|span-duration)"
)
_CELL = re.compile(rf"((?:not-)?(?:{_TYPES}))(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL)
_SHORT = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_THRESHOLD = re.compile(r"__config:__expected(\d*):threshold")


def read_table(files: Files, name: str) -> list[dict[str, Any]]:
    csv.field_size_limit(2**31 - 1)
    with naming_rows(files.name(name)):
        text = files.path(name).read_bytes().decode(ENCODING)
        # Where the rows end in a bare line feed, a carriage return is part of an output.
        return _tests(re.sub(r"\r\n?", "\n", text) if "\r" in text.partition("\n")[0] else text)


def _tests(text: str) -> list[dict[str, Any]]:
    first = text.lstrip().partition("\n")[0]
    dialect = csv_dialect(first, max(",;\t", key=first.count))
    reader = csv.reader(io.StringIO(text), strict=True, **dialect)
    header: list[str] = []
    tests = []
    try:
        for cells in reader:
            if not any(map(str.strip, cells)):
                continue
            if not header:
                header = _header(cells)
            elif any(re.fullmatch(r"__expected\d*|__providerOutput", c.strip()) for c in cells):
                raise LlmgateError("these headings must be the first row, and stand only there")
            elif len(cells) != len(header):
                raise LlmgateError(
                    f"{count(len(cells), 'cell')} under {count(len(header), 'heading')}; "
                    "put the headings first, and quote each cell that holds the separator"
                )
            else:
                tests.append(_test(list(zip(header, cells, strict=True))))
    except csv.Error as error:
        raise RowError(reader.line_num, f"a quote does not end its cell ({error})") from None
    except LlmgateError as error:
        raise RowError(reader.line_num, error) from None
    return tests


def _header(cells: list[str]) -> list[str]:
    names = [cell.strip() for cell in cells]
    for name in names:
        if name.startswith("__expected"):
            continue
        if re.match(r"(?i)_+expected", name):
            raise LlmgateError(f"`{name}` would be taken for a variable; spell it `__expected`")
        if name and names.count(name) > 1:
            raise LlmgateError(f"the heading `{name}` is repeated")
    return names


def _test(row: list[tuple[str, str]]) -> dict[str, Any]:
    cells = dict(row)
    thresholds = {
        f"__expected{match[1] or 1}": _number(cell, name)
        for name, cell in row
        if (match := _THRESHOLD.fullmatch(name)) and cell.strip()
    }
    test: dict[str, Any] = {"vars": {}, "assert": []}
    for name, cell in row:
        if name.startswith("__expected"):
            if cell.strip():
                threshold = thresholds.get("__expected1" if name == "__expected" else name)
                test["assert"].append(_assertion(cell.strip(), threshold))
        elif not name.startswith("__") and name:
            test["vars"][name] = cell
        elif name in ("__prefix", "__suffix", "__metric") or name.startswith("__metadata"):
            continue
        elif cell and not _THRESHOLD.fullmatch(name):
            # A column that means nothing to us becomes a key that is reported.
            test[name.removeprefix("__") or "a column with no heading"] = cell
    if "threshold" in test:
        test["threshold"] = _number(cells["__threshold"], "__threshold")
    return test


def _assertion(cell: str, threshold: float | None) -> dict[str, Any]:
    prefix, colon, rest = cell.partition(":")
    if colon and prefix in _SHORT:
        cell = f"{_SHORT[prefix]}:{rest}"
    match = _CELL.fullmatch(cell)
    kind, given, value = match.groups() if match else ("equals", None, cell)
    if threshold is None and given:
        threshold = float(given)
    if threshold is None and kind.endswith("levenshtein"):
        threshold = 0.75  # Only in a table. The default of 5 would pass more than promptfoo does.
    return {"type": kind, "value": value and value.strip(), "threshold": threshold}


def _number(cell: str, name: str) -> float:
    if not re.fullmatch(r"\d+\.?\d*|\.\d+", cell.strip()):
        raise LlmgateError(f"`{name}` must be a number such as 0.8, not {cell}")
    return float(cell)
