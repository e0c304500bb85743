"""A study's scores as annotations on spans in Phoenix."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from ...common.errors import LlmgateError
from ...common.extras import needs
from ...common.secrets import storable
from ...common.table import Rows
from ...statistics.scores import JudgedCase, ScoreTable

_BATCH = 100


def annotate(judges: Sequence[ScoreTable], client: Any) -> Rows:
    """Phoenix keeps one annotation for a span, a name and an identifier, so a second call replaces."""
    summary, annotations = Rows(), []
    for table in judges:
        judge, judged = table.judge, [one for one in table.rows if one.judgements]
        made = [_annotation(judge.id, one) for one in judged if one.case.get("span_id")]
        annotations += made
        summary.append(
            {
                "judge": judge.id,
                "annotations": len(made),
                "failed": sum("score" not in annotation["result"] for annotation in made),
                "without_span": len(judged) - len(made),
            }
        )
    if not annotations:
        raise LlmgateError(
            "no judged case has a `span_id`; load the cases from spans, and judge them"
        )
    if client is None:
        with needs("phoenix"):
            from phoenix.client import Client
        client = Client()
    for start in range(0, len(annotations), _BATCH):
        try:
            client.spans.log_span_annotations(
                span_annotations=annotations[start : start + _BATCH], sync=True
            )
        except Exception as error:  # The client lets its HTTP library's errors through.
            said = getattr(getattr(error, "response", None), "text", "") or error
            raise LlmgateError(
                storable(f"Phoenix took {start} of {len(annotations)} annotations: {said}")
            ) from None
    return summary


def _annotation(judge: str, judged: JudgedCase) -> dict[str, Any]:
    result: dict[str, Any]
    if judged.scores:
        result = {
            "label": "pass" if judged.verdict else "fail",
            "score": fmean(judged.scores),
            "explanation": judged.reason(judged.verdict),
        }
    else:
        result = {"label": "error", "explanation": next(iter(judged.judgements.values())).reason}
    return {
        "span_id": str(judged.case.get("span_id")),
        "name": judge,
        "identifier": "llmgate-nb",
        "annotator_kind": "LLM",
        "result": result,
        "metadata": {
            "judgements": len(judged.judgements),
            "passed": sum(judged.passes),
            "errors": len(judged.judgements) - len(judged.scores),
            "threshold": judged.threshold,
        },
    }
