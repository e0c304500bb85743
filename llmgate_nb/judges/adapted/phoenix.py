"""Phoenix's evaluators."""

from copy import copy
from typing import Any, Unpack

from ...cases.case import ROLES, Case
from ...common.calling import finished
from ...common.extras import needs
from .adapter import Adapted, Answer, Options, Tool, adapt, wrong_kind
from .fields import fields, for_schema

_TOOL = Tool("Phoenix", "phoenix", "arize-phoenix-evals")


def phoenix(evaluator: Any, **options: Unpack[Options]) -> Adapted:
    """Make a judge of a Phoenix evaluator. One that is to be minimised scores 1 minus its own score.

    faithful = lg.judges.phoenix(FaithfulnessEvaluator(llm=llm))
    """
    with needs("phoenix"):
        from phoenix.evals import Evaluator
    if not isinstance(evaluator, Evaluator):
        raise wrong_kind(evaluator, "a Phoenix evaluator, such as FaithfulnessEvaluator(llm=llm)")
    evaluator = copy(evaluator)

    def ask(case: Case) -> list[Answer]:
        if evaluator._input_mapping or evaluator.input_schema is None:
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
