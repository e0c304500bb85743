"""Each evaluation tool's records: how to know them, and the case and the scores in one."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import fmean
from typing import Any, NamedTuple

from ...cases.case import ROLES
from ...cases.conversation import chat_message
from ...common.errors import LlmgateError
from ...common.jsontext import Row, as_text
from .nested_values import at, each, structure


class ToolScore(NamedTuple):
    judge: str
    value: Any
    reason: Any = None
    error: Any = None
    threshold: float | None = None


class ToolFormat(NamedTuple):
    knows: Callable[[Row], bool]
    case: Callable[[Row], Row]
    scores: Callable[[Row], Iterator[ToolScore]]


_DEEPEVAL_FIELDS = {
    *("input", "actual_output", "expected_output", "retrieval_context"),
    *("additional_metadata", "custom_column_key_values"),
}


def _either(record: Row, name: str) -> Any:
    """DeepEval's test runs spell in camel case what its objects and data sets spell with underscores."""
    return record.get(name, record.get(name.replace("_", "")))


def _is_deepeval(record: Row) -> bool:
    saved = {"actual_output", "retrieval_context", "context", "source_file"}
    return record.keys() >= saved or not record.keys().isdisjoint(
        ("_deepeval", "metricsdata", "runduration", "custom_column_key_values")
    )


def _deepeval_case(record: Row) -> Row:
    def passages(name: str) -> Any:
        cell = _either(record, name)
        return cell.split("|") if cell and isinstance(cell, str) else cell or None

    row = {
        "input": record.get("input"),
        "output": _either(record, "actual_output"),
        "expected": _either(record, "expected_output") or None,
        "contexts": passages("retrieval_context") or passages("context"),
    }
    if turns := each(record, "turns"):
        messages = [chat_message(turn["role"], turn["content"]) for turn in turns]
        answered = turns[-1]["role"] == "assistant"
        row["input"] = messages[:-1] if answered else messages
        row["output"] = turns[-1]["content"] if answered else None
        if answered and (called := turns[-1].get("tools_called") or turns[-1].get("toolsCalled")):
            row["tool_calls"] = called
    more = {
        "context": passages("context") if passages("retrieval_context") else None,
        **{name: structure(_either(record, name)) for name in ("tools_called", "expected_tools")},
        **{name: record.get(name) for name in ("name", "comments", "tags")},
        "metadata": structure(record.get("metadata") or record.get("additional_metadata")),
        **(structure(record.get("custom_column_key_values")) or {}),
    }
    # Columns that someone added to a saved data set.
    added = {
        name: cell
        for name, cell in record.items()
        if "source_file" in record and "_deepeval" not in record and name not in _DEEPEVAL_FIELDS
    }
    return {name: cell for name, cell in (added | more).items() if cell not in (None, "")} | row


def _deepeval_scores(record: Row) -> Iterator[ToolScore]:
    for metric in _either(record, "metrics_data") or ():
        name, score, threshold = metric["name"], metric.get("score"), metric.get("threshold")
        success = None if metric.get("error") else metric.get("success")
        if None not in (score, threshold, success) and success != (score >= threshold):
            raise LlmgateError(
                f"`{name}` passes low scores, as in older releases of DeepEval; run it again with 4.3 or later"
            )
        yield ToolScore(name, score, metric.get("reason"), metric.get("error"), threshold)


def _is_mlflow(record: Row) -> bool:
    return record.keys() >= {"trace_id", "request", "response", "assessments"} or (
        record.keys() >= {"inputs", "outputs", "expectations"}
    )


def _mlflow_expectations(record: Row) -> Row:
    given = structure(record.get("expectations"))
    return (given if isinstance(given, dict) else {}) | {
        one["assessment_name"]: at(one, "expectation.value")
        for one in each(record, "assessments")
        if at(one, "expectation")
    }


def _mlflow_case(record: Row) -> Row:
    expectations = _mlflow_expectations(record)
    passages = [
        (at(document, "id") or at(document, "metadata.doc_uri"), text)
        for span in each(record, "spans")
        if "RETRIEVER" in str(at(span, "attributes.mlflow.spanType"))
        for document in each(span, "attributes.mlflow.spanOutputs")
        if (text := at(document, "page_content") or at(document, "content"))
    ]
    traced = "request" in record
    own = ("inputs", "outputs", "expectations")
    row = {"id": record.get("trace_id"), "trace_id": record.get("trace_id")} if traced else {}
    row |= {k: cell for k, cell in record.items() if k in ROLES or not (traced or k in own)}
    row |= {
        "input": structure(record["request" if traced else "inputs"]),
        "output": record["response" if traced else "outputs"],
        "expected": expectations.pop("expected_response", row.get("expected")),
    }
    for span in each(record, "spans"):
        # A CSV file's `response` cannot tell an object from text.
        if not span.get("parent_span_id") and (saved := at(span, "attributes.mlflow.spanOutputs")):
            row["output"] = json.loads(saved)
    if passages:
        row |= {"contexts": [t for _, t in passages], "document_ids": [n for n, _ in passages]}
    return row | ({"expectations": expectations} if expectations else {})


def _mlflow_scores(record: Row) -> Iterator[ToolScore]:
    """Not from the NAME/value columns: expectations have those too, and are no scores."""
    by_name = defaultdict(list)
    for one in each(record, "assessments"):
        if not at(one, "expectation") and one.get("valid", True):
            by_name[one["assessment_name"]].append(one)
    for name, given in by_name.items():
        said = [at(one, "feedback.value") for one in given]
        values: list[Any] = [_WORDS.get(as_text(value).lower(), value) for value in said]
        errors = (
            at(one, f"feedback.error.error_{k}") for one in given for k in ("message", "code")
        )
        # A scorer may answer for each passage.
        value = fmean(values) if all(isinstance(v, int | float) for v in values) else values[0]
        yield ToolScore(name, value, given[0].get("rationale"), next(filter(None, errors), None))


def _is_phoenix(record: Row) -> bool:
    return any(name.endswith("_execution_details") for name in record)


def _phoenix_scores(record: Row) -> Iterator[ToolScore]:
    for column, details in record.items():
        if (name := column.removesuffix("_execution_details")) != column:
            result, status = record.get(f"{name}_score"), at(details, "status")
            if (score := at(result, "score")) is not None and at(result, "direction") == "minimize":
                score = 1 - score
            problem = " ".join(map(str, [status, *each(details, "exceptions")]))
            yield ToolScore(
                name, score, at(result, "explanation"), problem if score is None else None
            )


_WORDS = {"yes": 1, "pass": 1, "no": 0, "fail": 0}
_RAGAS_FIELDS = re.compile(
    r"user_input|(multi_)?responses?|(retrieved|reference)(_\w+)?|rubrics|persona_name|query_\w+"
    r"|unnamed:_\d+|column_\d+|index|_ragas"
)


def _is_ragas(record: Row) -> bool:
    marks = ("user_input", "retrieved_contexts", "reference")
    return "_ragas" in record or ("response" in record and not record.keys().isdisjoint(marks))


def _ragas_scores(record: Row) -> Iterator[ToolScore]:
    for name, cell in record.items():
        if name not in ROLES and not _RAGAS_FIELDS.fullmatch(name):
            text = "" if cell is None else as_text(cell).strip()
            if name.startswith("noise_sensitivity") and re.fullmatch(r"\d+(\.\d+)?", text):
                cell = 1 - float(text)
            is_missing = text.lower() in ("", "nan", "n/a", "#n/a", "na")
            yield ToolScore(name, cell, error="RAGAS gave NaN" if is_missing else None)


def as_it_is(record: Row) -> Row:
    return {name: cell for name, cell in record.items() if name != "_ragas"}


DEEPEVAL = ToolFormat(_is_deepeval, _deepeval_case, _deepeval_scores)
MLFLOW = ToolFormat(_is_mlflow, _mlflow_case, _mlflow_scores)
PHOENIX = ToolFormat(_is_phoenix, as_it_is, _phoenix_scores)
RAGAS = ToolFormat(_is_ragas, as_it_is, _ragas_scores)
