"""RAGAS's single-turn metrics."""

import inspect
from copy import copy
from typing import Any, Unpack

from ...cases.case import Case
from ...common.calling import finished
from ...common.errors import LlmgateError
from ...common.extras import needs
from .adapter import Adapted, AdaptedTool, Answer, Options, adapt, shows_options, wrong_kind
from .fields import fields

_TOOL = AdaptedTool("RAGAS", "ragas", "ragas")


@shows_options
def ragas(metric: Any, *, llm: Any = None, **options: Unpack[Options]) -> Adapted:
    """Make a judge of a RAGAS metric.

    Args:
        metric: A single-turn metric.
        llm: The model, for a metric that takes it with each call.
        threshold: The lowest score that passes. Default: 0.5.

    Example:
        >>> from ragas.metrics.collections import ExactMatch
        >>> exact = lg.judges.ragas(ExactMatch())
        >>> case = {"output": "5 days.", "expected": "5 days."}
        >>> study = lg.Study("study", [case])
        >>> _ = study.judge(exact)
        exact: ...
        >>> [row["score"] for row in study.judgements()]
        [1.0]
    """
    with needs("ragas"):
        from ragas import RunConfig, SingleTurnSample
        from ragas.metrics.base import SimpleBaseMetric, SimpleLLMMetric, SingleTurnMetric
    if not isinstance(metric, SingleTurnMetric | SimpleBaseMetric):
        raise wrong_kind(metric, "a single-turn RAGAS metric, such as Faithfulness(llm=llm)")
    metric = copy(metric)
    prompted = isinstance(metric, SimpleLLMMetric) and not hasattr(metric, "_func")
    if prompted != (llm is not None):
        raise LlmgateError(f"{metric.name} {'needs' if prompted else 'takes no'} `llm=` here")
    if isinstance(metric, SingleTurnMetric):
        try:
            metric.init(getattr(getattr(metric, "llm", None), "run_config", None) or RunConfig())
        except ValueError as error:
            raise LlmgateError(str(error)) from None

    def ask(case: Case) -> list[Answer]:
        if isinstance(metric, SingleTurnMetric):
            required = sorted(metric.required_columns["SINGLE_TURN"])
            wanted = metric.get_required_columns(with_optional=True)["SINGLE_TURN"]
            sample = SingleTurnSample(**fields(case, wanted, required))
            return [Answer(finished(metric.single_turn_ascore(sample)))]
        own = copy(metric)
        if relevancy := type(metric).__name__ == "AnswerRelevancy":
            own.embeddings = _Watched(metric.embeddings)
        result = finished(own.ascore(**_arguments(metric, case, llm)))
        # It gives 0.0 both for an evasive answer and, without embedding anything, for this failure.
        if relevancy and not own.embeddings.used:
            raise LlmgateError("the model wrote no question to compare with the input")
        return [Answer(result.value, result.reason)]

    return adapt(
        _TOOL,
        metric.name,
        ask,
        options,
        settings=[metric, llm],
        model=getattr(llm or getattr(metric, "llm", None), "model", None),
        lower_is_better=type(metric).__name__.lstrip("_") == "NoiseSensitivity",
    )


def _arguments(metric: Any, case: Case, llm: Any) -> dict[str, Any]:
    if llm is not None:
        return fields(case, metric.get_variables(), metric.get_variables()) | {"llm": llm}
    given = inspect.signature(getattr(metric, "_func", metric.ascore)).parameters.values()
    named = [p for p in given if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return fields(case, [p.name for p in named], [p.name for p in named if p.default is p.empty])


class _Watched:
    def __init__(self, inner: Any) -> None:
        self._inner = inner
        self.used = False

    def __getattr__(self, name: str) -> Any:
        self.used = True
        return getattr(self._inner, name)
