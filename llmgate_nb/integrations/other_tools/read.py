"""Rows of cases, and rows of judgements, from traces and from other tools' records."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from ...cases.case import Case
from ...cases.columns import Columns
from ...common.errors import LlmgateError
from ...common.jsontext import Row, as_text, show
from .find_records import SPAN_ID, Found, Readers, find_records, reading
from .span_formats import holds_spans
from .tool_formats import DEEPEVAL, MLFLOW, PHOENIX, RAGAS, ToolScore, as_it_is
from .trace_to_case import cases_of_traces

_TOOLS = (DEEPEVAL, MLFLOW, PHOENIX, RAGAS)


def read_tool_cases(source: Any, readers: Readers) -> Found | None:
    """None if the source needs no more than the ordinary reading, as RAGAS's files do not."""
    found = find_records(source, readers, _holds_cases)
    if found is None:
        return None
    with reading(found.name):
        if holds_spans(found.rows[0]):
            return Found(found.name, cases_of_traces(found.rows))
        tool = next((tool for tool in (DEEPEVAL, MLFLOW) if tool.knows(found.rows[0])), None)
        rows = list(map(tool.case if tool else as_it_is, found.rows))
        if tool is DEEPEVAL:
            if not any(row["output"] for row in rows):
                raise LlmgateError("no golden has an `actual_output`; run your app on them first")
            rows = _named(rows)
        return Found(found.name, rows)


def _holds_cases(record: Row) -> bool:
    if "_ragas" in record or record.keys() >= {"index", SPAN_ID}:
        return True
    return holds_spans(record) or DEEPEVAL.knows(record) or MLFLOW.knows(record)


def _named(rows: list[Row]) -> list[Row]:
    """Names serve as ids if each case has its own. DeepEval's made-up ones move with the rows."""
    names = {str(row.get("name", "test_case_")) for row in rows}
    if len(names) < len(rows) or any("test_case_" in name for name in names):
        return rows
    return [{"id": row["name"]} | row for row in rows]


def read_tool_scores(source: Any, readers: Readers, cases: Iterable[Case]) -> Found | None:
    """None if the source is no tool's. Its results carry no id of ours, so they go by their text.

    A case that comes again, as in a second run, is a repeat.
    """
    found = find_records(source, readers, _holds_scores)
    if found is None:
        return None
    by_output = defaultdict(list)
    for case in cases:
        by_output[_text(case.output)].append(case)
    rows, thresholds = [], {}
    seen: Counter[tuple[str, str]] = Counter()
    with reading(found.name):
        tool = next(tool for tool in _TOOLS if tool.knows(found.rows[0]))
        scored = [(record, list(tool.scores(record))) for record in found.rows]
        words = _worded(score for _, scores in scored for score in scores)
        for number, (record, scores) in enumerate(scored, 1):
            theirs = Columns({}, labels=False).case(tool.case(record), str(number))
            twins = _twins(theirs, by_output[_text(theirs.output)], number)
            for score in (score for score in scores if score.judge not in words):
                repeat, twin = divmod(seen[score.judge, twins[0].id], len(twins))
                seen[score.judge, twins[0].id] += 1
                rows.append({"id": twins[twin].id, "repeat": repeat} | _cells(score))
                if score.threshold is not None:
                    thresholds[score.judge] = score.threshold
        if not rows:
            raise LlmgateError("it holds cases, but no scores")
    return Found(found.name, rows, thresholds)


def _holds_scores(record: Row) -> bool:
    return "judge" not in record and any(tool.knows(record) for tool in _TOOLS)


def _cells(score: ToolScore) -> Row:
    if score.error or score.value is None:
        return {"judge": score.judge, "score": None, "status": "error", "reason": score.error}
    return {"judge": score.judge, "score": score.value, "reason": score.reason}


def _worded(scores: Iterable[ToolScore]) -> set[str]:
    """Columns of text, such as a topic, stand beside the scores."""
    numeric: dict[str, bool] = defaultdict(bool)
    for score in scores:
        if not score.error and score.value is not None:
            text = as_text(score.value).strip().lower()
            numeric[score.judge] |= text in ("true", "false") or not text.strip("0123456789+-.,e%")
    return {judge for judge, found in numeric.items() if not found}


def _twins(theirs: Case, alike: list[Case], number: int) -> list[Case]:
    """The study's cases that agree with this one in all that both have."""
    twins = [
        case
        for case in alike
        if all(
            _text(case.get(role)) == _text(theirs.get(role))
            for role in ("input", "contexts", "expected")
            if case.get(role) and theirs.get(role)
        )
    ]
    if not twins:
        raise LlmgateError(
            f"no case of the study has the input, output, passages and expected answer of row {number}, "
            f"whose output is {show(theirs.output)}"
        )
    return [case for case in twins if case.id == theirs.id and type(theirs.id) is str] or twins


def _text(cell: Any) -> str:
    if isinstance(cell, dict) and len(cell) == 1:  # MLflow wants a dict around each input.
        [cell] = cell.values()
    return as_text(cell).replace("\r\n", "\n").strip()
