"""Future AGI's metrics that run on this machine."""

import re
from collections.abc import Mapping
from typing import Any, Unpack

from ...cases.case import Case
from ...common.errors import LlmgateError, nearest
from ...common.extras import needs
from .adapter import Adapted, AdaptedTool, Answer, Options, adapt, shows_options, wrong_kind
from .fields import fields, for_schema

_TOOL = AdaptedTool("Future AGI", "fi", "ai-evaluation")
# It reports these with a score, mostly 0.0, so that only the reason tells them from a bad output.
_FAILURE = re.compile(
    r"LLM provider failed|Failed to parse or validate|No [\w ]+ provided|No contexts to evaluate"
    r"|No expected phrases|No metric scores|Missing context|Unsupported format|Schema JSON is invalid"
)


@shows_options
def futureagi(
    metric: Any, *, config: Mapping[str, Any] | None = None, **options: Unpack[Options]
) -> Adapted:
    """Make a judge of one of Future AGI's local metrics.

    Args:
        metric: The metric, or its name.
        config: The settings of a metric that is given by name.
        threshold: The lowest score that passes. Default: 0.5.

    Example:
        >>> timely = lg.judges.futureagi("contains", config={"keyword": "days"})
        >>> case = {"output": "Refunds take 5 days."}
        >>> study = lg.Study("study", [case])
        >>> _ = study.judge(timely)
        timely: ...
        >>> [row["score"] for row in study.judgements()]
        [1.0]
    """
    with needs("futureagi"):
        from fi.evals.local.registry import get_registry
        from fi.evals.metrics.base_metric import BaseMetric
    if isinstance(metric, str):
        if metric not in (names := get_registry().list_metrics()):
            raise LlmgateError(
                f"Future AGI has no local metric `{metric}`; {nearest(metric, names)}"
            )
        try:
            metric = get_registry().create(metric, dict(config or {}))
        except (ValueError, ImportError, re.error) as error:
            raise LlmgateError(f"{metric}: {error}") from None
    elif config or not isinstance(metric, BaseMetric):
        raise wrong_kind(metric, "a metric's name with its `config`, or a Future AGI metric alone")
    schema = metric.input_model.model_fields
    # Some take a setting, such as `schema`, with each input.
    fixed = {name: value for name, value in metric.config.items() if name in schema}
    asked = {name: about for name, about in schema.items() if name not in fixed}
    calls_a_model = hasattr(metric, "provider")

    def ask(case: Case) -> list[Answer]:
        cells = for_schema(case, asked) | fixed
        if calls_a_model:  # Its prompt may name anything.
            cells = fields(case, ("input", "output", "expected", "context")) | cells
        # Its own `evaluate` would score an input that is not valid as 0.0.
        result = metric.compute_one(metric.input_model.model_validate(cells))
        if _FAILURE.match(reason := str(result.get("reason") or "")):
            raise LlmgateError(reason)
        return [Answer(result.get("output"), reason)]

    return adapt(
        _TOOL,
        metric.metric_name,
        ask,
        options,
        settings=metric,
        model=getattr(metric, "model", None),
        local=not calls_a_model,
    )
