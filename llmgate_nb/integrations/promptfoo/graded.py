"""One model-graded assertion as the keys of a rubric."""

import re
from typing import Any

from ...common.jsontext import as_text
from .values import LeftBehind, listed

DEFAULT_MODEL = "gpt-4.1-mini"
_AGREES = "The output's facts agree with this reference, though it may say more or less: {}"
CRITERIA = {
    "llm-rubric": "{}",
    "g-eval": "{}",
    "model-graded-closedqa": "{}",
    "factuality": _AGREES,
    "model-graded-factuality": _AGREES,
    "similar": "The output means much the same as one line of this: {}",
    "answer-relevance": "The output addresses what the input asks.",
    "context-faithfulness": "The passages support every claim in the output.",
    "context-relevance": "The passages bear on what the input asks.",
    "context-recall": "The passages hold the facts of this answer: {}",
}


def rubric_keys(kind: str, value: Any, negate: bool, threshold: Any) -> dict[str, Any]:
    text = "\n".join(map(as_text, listed(value))).strip()
    if not text and "{}" in CRITERIA[kind]:
        raise LeftBehind("it has no `value`")
    criteria = CRITERIA[kind].format(text)
    keys = {"value": f"The following is not so: {criteria}" if negate else criteria}
    if threshold is not None:
        keys["why"] = f"In promptfoo it had the threshold {threshold}; here it passes or fails."
    return keys


def grading_model(provider: Any) -> str | None:
    """The model's name, if the provider is OpenAI's own."""
    if provider is None:
        return DEFAULT_MODEL
    name = provider
    if isinstance(provider, dict):
        elsewhere = re.search("apiBaseUrl|apiHost", as_text(provider.get("config")))
        name = None if elsewhere else provider.get("id")
    match = re.fullmatch(r"openai:(?:chat:|responses:)?(?!embedding)([^{]+)", as_text(name))
    return match[1] if match else None
