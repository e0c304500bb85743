"""Rows of cases from traces and from other tools' records."""

from typing import Any

from ...common.errors import LlmgateError
from ...common.jsontext import Row
from .find_records import SPAN_ID, Found, Readers, find_records, reading
from .span_formats import holds_spans
from .tool_formats import DEEPEVAL, MLFLOW, as_it_is
from .trace_to_case import cases_of_traces


def read(source: Any, readers: Readers) -> Found | None:
    """None if the source needs no more than the ordinary reading, as RAGAS's files do not."""
    found = find_records(source, readers, _known)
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


def _known(record: Row) -> bool:
    if "_ragas" in record or record.keys() >= {"index", SPAN_ID}:
        return True
    return holds_spans(record) or DEEPEVAL.knows(record) or MLFLOW.knows(record)


def _named(rows: list[Row]) -> list[Row]:
    """Names serve as ids if each case has its own. DeepEval's made-up ones move with the rows."""
    names = {str(row.get("name", "test_case_")) for row in rows}
    if len(names) < len(rows) or any("test_case_" in name for name in names):
        return rows
    return [{"id": row["name"]} | row for row in rows]
