"""Phoenix's evaluators."""

from copy import copy
from typing import Any, Unpack

from ...cases.case import ROLES, Case
from ...common.calling import finished
from ...common.extras import needs
from .adapter import Adapted, AdaptedTool, Answer, Options, adapt, shows_options, wrong_kind
from .fields import fields, for_schema

_TOOL = AdaptedTool("Phoenix", "phoenix", "arize-phoenix-evals")


@shows_options
def phoenix(evaluator: Any, **options: Unpack[Options]) -> Adapted:
    """Make a judge of a Phoenix evaluator.

    Args:
        evaluator: The evaluator. One that is to be minimised scores 1 minus its own score.
        threshold: The lowest score that passes. Default: 0.5.

    Example:
        >>> from phoenix.evals.metrics import exact_match
        >>> exact = lg.judges.phoenix(exact_match)
        >>> case = {"output": "5 days.", "expected": "5 days."}
        >>> study = lg.Study("study", [case])
        >>> _ = study.judge(exact)
        exact: ...
        >>> [row["score"] for row in study.judgements()]
        [1.0]
    """
    with needs("phoenix"):
        from phoenix.evals import Evaluator
    if not isinstance(evaluator, Evaluator):
        raise wrong_kind(evaluator, "a Phoenix evaluator, such as FaithfulnessEvaluator(llm=llm)")
    evaluator = copy(evaluator)

    def ask(case: Case) -> list[Answer]:
        mapping = evaluator._input_mapping  # noqa: SLF001 (Phoenix has no public way to read it)
        if mapping or evaluator.input_schema is None:
            record = fields(case, [*ROLES, *case.extra])
        else:
            record = for_schema(case, evaluator.input_schema.model_fields)
            if case.contexts and record.get("context") == case.contexts:
                record["context"] = "\n\n".join(case.contexts)
        return [
            Answer(
                score.label if score.score is None else score.score, score.explanation, score.name
            )
            for score in finished(evaluator.async_evaluate(record))
        ]

    return adapt(
        _TOOL,
        evaluator.name,
        ask,
        options,
        settings=evaluator,
        model=getattr(getattr(evaluator, "llm", None), "model", None),
        lower_is_better=evaluator.direction == "minimize",
    )
