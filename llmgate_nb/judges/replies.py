"""Finding a judge's answer in what its model wrote. Where there could be two, there is none."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Container, Sequence
from typing import Any

from ..common.errors import LlmgateError
from ..common.jsontext import as_text, parse, show
from ..endpoint.client import Token

_OBJECT_START = re.compile(r'\{\s*+"')
_CLOSING_FENCE = re.compile(r"\s*+(?:```)?\s*+")
# What may stand before the object on its line: a fence, or words that end in a colon.
_LEAD_IN = re.compile(r"(?:\A|\n|:|```\w*)[ \t*]*\Z")
_STATED_VERDICT = re.compile(r"(?i)\bverdict(?: is)?\W{1,6}(pass|fail)\b")
_VERDICT_KEYS = ("verdict", "pass", "passed", "passes", "success", "result", "decision", "grade")
_VERDICT_WORDS = dict.fromkeys(("pass", "passed", "true", "yes", "1"), True) | dict.fromkeys(
    ("fail", "failed", "false", "no", "0"), False
)


class BadReply(LlmgateError):
    """The model answered, but not as it was asked to."""


def answer_in(text: str | None, shown: str = "") -> dict[str, Any]:
    """The one JSON object in a reply. Prose may come before it, but nothing after.

    `shown` is what the model was given to judge. After prose, an object from there is a quotation.
    """
    if not text:
        raise BadReply("the reply is empty")
    text = text.strip()
    if not text.startswith("{"):
        text = text.rpartition("</think>")[2].strip()
        if "<think>" in text:
            raise BadReply("the reply ends inside its reasoning")
    # Prose may quote the output's own JSON before a closing fence that holds the answer.
    fence = text.rfind("```", 0, -3) if text.endswith("```") and text.count("```") == 2 else 0
    start = _OBJECT_START.search(text, fence)
    if start is None or not _LEAD_IN.search(text[: start.start()][-80:]):
        raise BadReply(f"the reply is not a JSON object: {show(text)}")
    try:
        # Not strict, as models break lines inside a reason.
        decoder = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)
        found, end = decoder.raw_decode(text, start.start())
        answer: dict[str, Any] = parse(json.dumps(found))  # With our limits on numbers and depth.
    except BadReply:
        raise
    except (ValueError, RecursionError, LlmgateError):
        raise BadReply(f"the reply is not a JSON object: {show(text)}") from None
    if not _CLOSING_FENCE.fullmatch(text, end):
        raise BadReply(f"the reply goes on after its JSON object: {show(text[end:].strip())}")
    prose = text[: start.start()].partition("```")[0].strip()
    if prose and text[start.start() : end] in shown:
        raise BadReply(f"the reply only quotes an object from the case: {show(text)}")
    stated = {word.lower() for word in _STATED_VERDICT.findall(prose)}
    if stated - {as_text(answer.get("verdict")).lower()} and "verdict" in answer:
        raise BadReply(f"the reply gives two verdicts: {show(text)}")
    return answer


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key.lower() in found:
            raise BadReply(f"the reply gives `{key}` twice")
        found[key.lower()] = value
    return found


def refuse_contradiction(answer: dict[str, Any], middle: float) -> None:
    """A verdict or a score is asked for, but a model may give both, or two verdicts."""
    sides = {
        key: _VERDICT_WORDS.get(as_text(answer.get(key)).strip().lower()) for key in _VERDICT_KEYS
    }
    for key in ("fail", "failed"):
        if isinstance(answer.get(key), bool):
            sides[key] = not answer[key]
    score = as_text(answer.get("score")).strip()
    if re.fullmatch(r"-?\d{1,9}(\.\d+)?", score):
        sides["score"] = float(score) >= middle
    by_side = {side: key for key, side in sides.items() if side is not None}
    if len(by_side) == 2:
        first, second = (f"`{key}` is {show(answer[key])}" for key in sorted(by_side.values()))
        raise BadReply(f"the reply contradicts itself: {first}, but {second}")


def probabilities(
    tokens: Sequence[Token], key: str, grades: Container[str], choice: str
) -> dict[str, float]:
    """G-Eval's weights: how likely each grade was under `key`. Empty if the tokens do not show it."""
    places = list(re.finditer(rf'"{key}"\s*:\s*"?', "".join(token.text for token in tokens)))
    if not places:
        return {}
    end = 0
    for token in tokens:
        end += len(token.text)
        if end > places[-1].end():
            break
    chances: dict[str, float] = defaultdict(float)
    for text, logprob in token.candidates.items():
        if (grade := _bare(text)) in grades:
            chances[grade] += math.exp(min(logprob, 0))
    total = sum(chances.values())
    if _bare(token.text) != choice or not total:
        return {}
    return {grade: chance / total for grade, chance in sorted(chances.items())}


def _bare(token: str) -> str:
    return token.strip(' \t\r\n":,}').lower()
