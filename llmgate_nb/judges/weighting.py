"""G-Eval's weighting: how likely the model was to write each grade."""

import math
import re
from collections import defaultdict
from collections.abc import Container, Sequence

from ..endpoint.client import Token


def probabilities(
    tokens: Sequence[Token], key: str, grades: Container[str], choice: str
) -> dict[str, float]:
    """Each grade's probability where the reply gives `key`; empty if the tokens do not show it."""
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
