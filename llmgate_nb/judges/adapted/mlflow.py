"""MLflow's scorers."""

from base64 import b64encode
from typing import Any, Unpack

from ...cases.case import Case
from ...cases.conversation import read
from ...common.errors import LlmgateError
from ...common.extras import needs
from ...common.jsontext import encode
from .adapter import Adapted, AdaptedTool, Answer, Options, adapt, shows_options, wrong_kind
from .fields import field, fields

_TOOL = AdaptedTool("MLflow", "mlflow", "mlflow")


@shows_options
def mlflow(scorer: Any, **options: Unpack[Options]) -> Adapted:
    """Make a judge of an MLflow scorer. It needs no tracking store, and logs nothing.

    Args:
        scorer: A scorer of one case, built in or your own.
        threshold: The lowest score that passes. Default: 0.5.

    Example:
        >>> from mlflow.genai.scorers import Correctness
        >>> correct = lg.judges.mlflow(Correctness(model="openai:/gpt-4.1"))
        >>> case = {"input": "How long?", "output": "5 days.", "expected": "5 days."}
        >>> study = lg.Study("study", [case])
        >>> _ = study.judge(correct)
        correct: ...
        >>> [row["score"] for row in study.judgements()]
        [1.0]
    """
    with needs("mlflow"):
        from mlflow.genai.scorers import Scorer
    if not isinstance(scorer, Scorer):
        raise wrong_kind(scorer, "an MLflow scorer, such as Correctness()")
    if scorer.is_session_level_scorer:
        raise LlmgateError(f"{scorer.name} reads a session of traces, which a case does not hold")

    def ask(case: Case) -> list[Answer]:
        inputs = case.input
        if inputs is not None and not isinstance(inputs, dict):
            inputs = {"messages" if read(inputs) else "question": inputs}
        outputs = field(case, "output") if read(case.output) else case.output
        more = case.get("expectations")
        expectations = (more if isinstance(more, dict) else {}) | fields(
            case, ("expected_response", "expected_facts", "guidelines")
        )
        if "expected_facts" in expectations:  # Correctness refuses to be given both.
            expectations.pop("expected_response", None)
        result = scorer.run(
            inputs=inputs,
            outputs=outputs,
            expectations=expectations or None,
            trace=_trace(case, inputs, outputs),
        )
        return [_answer(one) for one in (result if isinstance(result, list) else [result])]

    return adapt(
        _TOOL,
        scorer.name,
        ask,
        options,
        settings=[scorer, scorer.__pydantic_private__],
        model=getattr(scorer, "model", None),
    )


def _answer(result: Any) -> Answer:
    if not hasattr(result, "rationale"):
        return Answer(result)
    if result.error:
        raise LlmgateError(result.error_message or result.error_code)
    return Answer(getattr(result.value, "value", result.value), result.rationale, result.name)


def _trace(case: Case, inputs: Any, outputs: Any) -> Any:
    """The retrieval scorers read passages from nowhere but a trace."""
    from mlflow.entities import Span, Trace, TraceData, TraceInfo, TraceLocation, TraceState

    def span(number: int, kind: str, gave: Any) -> Any:
        about = {
            "traceRequestId": "case",
            "spanType": kind,
            "spanInputs": inputs,
            "spanOutputs": gave,
        }
        return Span.from_dict(
            {
                "trace_id": _id(1, 16),
                "span_id": _id(number, 8),
                "parent_span_id": _id(1, 8) if number > 1 else None,
                "name": kind.lower(),
                "start_time_unix_nano": 0,
                "end_time_unix_nano": 0,
                "events": [],
                "status": {"code": "STATUS_CODE_OK", "message": ""},
                "attributes": {f"mlflow.{k}": encode(v).decode() for k, v in about.items()},
            }
        )

    spans = [span(1, "CHAIN", outputs)]
    if case.contexts:
        spans.append(span(2, "RETRIEVER", [{"page_content": text} for text in case.contexts]))
    info = TraceInfo("case", TraceLocation.from_experiment_id("0"), 0, TraceState.OK)
    return Trace(info, TraceData(spans))


def _id(number: int, size: int) -> str:
    return b64encode(number.to_bytes(size)).decode()
