"""DeepEval's metrics."""

import inspect
from copy import copy
from typing import Any, Unpack

from ...cases import conversation as conversations
from ...cases.case import Case
from ...cases.conversation import Role, Text
from ...common.errors import LlmgateError
from ...common.extras import needs
from .adapter import Adapted, AdaptedTool, Answer, Options, adapt, shows_options, wrong_kind
from .fields import field, fields

_TOOL = AdaptedTool("DeepEval", "deepeval", "deepeval")
# A metric keeps its last result beside its settings.
_NO_SETTINGS = {
    *("threshold", "async_mode", "verbose_mode", "verbose_logs", "flaky"),
    *("score", "score_breakdown", "reason", "success", "error", "skipped", "confidence"),
    *("evaluation_cost", "input_tokens", "output_tokens", "precision", "recall", "f1"),
    *("verdicts", "claims", "truths", "statements", "opinions"),
}


@shows_options
def deepeval(metric: Any, **options: Unpack[Options]) -> Adapted:
    """Make a judge of a DeepEval metric.

    Args:
        metric: A metric of one case or one conversation.
        threshold: The lowest score that passes. Default: the metric's own.

    Example:
        >>> from deepeval.metrics import ExactMatchMetric
        >>> exact = lg.judges.deepeval(ExactMatchMetric())
        >>> case = {"input": "How long?", "output": "5 days.", "expected": "5 days."}
        >>> study = lg.Study("study", [case])
        >>> _ = study.judge(exact)
        exact: ...
        >>> [row["score"] for row in study.judgements()]
        [1.0]
    """
    with needs("deepeval"):
        from deepeval.metrics import BaseConversationalMetric, BaseMetric
    if not isinstance(metric, BaseMetric | BaseConversationalMetric):
        raise wrong_kind(metric, "a DeepEval metric of one case, such as FaithfulnessMetric()")
    name = type(metric).__name__
    if getattr(metric, "requires_trace", False):
        raise LlmgateError(f"{name} reads DeepEval's own traces, which a case does not hold")
    metric = copy(metric)
    metric.async_mode = False
    build = _single_turn if isinstance(metric, BaseMetric) else _conversation
    quiet = "_show_indicator" in inspect.signature(metric.measure).parameters

    def ask(case: Case) -> list[Answer]:
        test_case, own = build(case), copy(metric)
        if test_case.multimodal:
            raise LlmgateError("the case holds [DEEPEVAL:…], which DeepEval would open as a file")
        own.score = own.reason = own.error = None
        score = own.measure(test_case, **({"_show_indicator": False} if quiet else {}))
        if own.error:
            raise LlmgateError(own.error)
        return [Answer(score if own.score is None else own.score, own.reason)]

    return adapt(
        _TOOL,
        name,
        ask,
        options,
        settings=[type(metric), {k: v for k, v in vars(metric).items() if k not in _NO_SETTINGS}],
        threshold=metric.threshold,
        model=metric.evaluation_model,
        local=not _asks_a_model(metric),
    )


def _asks_a_model(metric: Any) -> bool:
    """These two hold a model, and ask it only for a reason or to choose among `available_tools`."""
    match type(metric).__name__:
        case "JsonCorrectnessMetric":
            return bool(metric.include_reason)
        case "ToolCorrectnessMetric":
            return bool(metric.available_tools)
    return any(getattr(metric, name, None) for name in ("model", "system_one_model"))


def _single_turn(case: Case) -> Any:
    from deepeval.test_case import LLMTestCase

    cells = fields(case, ("actual_output", "expected_output", "retrieval_context", "context"))
    called = field(case, "tools_called")
    sources = [conversations.column_calls(case), conversations.read(case.output)]
    if called is None and any(sources):
        calls = conversations.all_calls([source for source in sources if source])
        called = [{"name": call.name, "input_parameters": call.arguments()} for call in calls]
    return LLMTestCase(
        input=field(case, "input") or "",
        tools_called=_tools([] if case.get("tools_called") == [] else called),
        expected_tools=_tools(field(case, "expected_tools")),
        **cells,
    )


def _tools(cell: Any) -> list[Any] | None:
    from deepeval.test_case import ToolCall

    if cell is None:
        return None
    listed = cell if isinstance(cell, list) else [cell]
    return [ToolCall(**tool) if isinstance(tool, dict) else ToolCall(name=tool) for tool in listed]


def _conversation(case: Case) -> Any:
    from deepeval.test_case import ConversationalTestCase, Turn

    turns = [
        Turn(role=turn.role, content=turn.text or "")
        for turn in (*_turns(case.input, "user"), *_turns(case.output, "assistant"))
        if turn.role in ("user", "assistant")
    ]
    turns[-1].retrieval_context = case.contexts or None
    return ConversationalTestCase(
        turns=turns, **fields(case, ("scenario", "expected_outcome", "chatbot_role"))
    )


def _turns(cell: Any, role: Role) -> list[conversations.Turn]:
    if cell is None:
        return []
    if conversation := conversations.read(cell):
        return conversation.turns
    return [conversations.Turn(role, [Text(conversations.transcript(cell))])]
