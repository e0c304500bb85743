"""Rows of cases from traces and from other tools' records."""

from typing import Any

from ...common.errors import LlmgateError
from . import records, traces
from .records import Found, Readers, Record, reading
from .spans import holds_spans
from .tools import DEEPEVAL, MLFLOW, RAGAS


def read(source: Any, readers: Readers) -> Found | None:
    """None if the source needs no more than the ordinary reading, as RAGAS's files do not."""
    found = records.read(source, readers, _known)
    if found is None:
        return None
    with reading(found.name):
        if holds_spans(found.rows[0]):
            return Found(found.name, traces.rows(found.rows))
        tool = next(tool for tool in (DEEPEVAL, MLFLOW, RAGAS) if tool.knows(found.rows[0]))
        rows = [tool.case(record) for record in found.rows]
        if tool is DEEPEVAL:
            if not any(row["output"] for row in rows):
                raise LlmgateError("no golden has an `actual_output`; run your app on them first")
            rows = _named(rows)
        return Found(found.name, rows)


def _known(record: Record) -> bool:
    return (
        holds_spans(record) or "_ragas" in record or DEEPEVAL.knows(record) or MLFLOW.knows(record)
    )


def _named(rows: list[Record]) -> list[Record]:
    """Names serve as ids if each case has its own. DeepEval's made-up ones move with the rows."""
    names = {str(row.get("name", "test_case_")) for row in rows}
    if len(names) < len(rows) or any("test_case_" in name for name in names):
        return rows
    return [{"id": row["name"]} | row for row in rows]
