"""How much wording a text shares with a reference."""

from types import SimpleNamespace
from typing import Annotated, Any

from msgspec import UNSET, UnsetType

from ..common.errors import LlmgateError, count
from ..common.jsontext import show
from ..common.spec import Word
from .base import Ask, ValueCheck, doc
from .language import BY_CHARACTER, composed, pattern
from .view import View

__all__ = ["RougeN"]

_LETTER = rf"[\w--[{BY_CHARACTER}]]"
_CLITIC = r"(?:n't|'(?:s|m|d|ll|re|ve))\b"
_JOINER = rf"(?<={_LETTER})(?:[-'’./]|[,:](?=\d))(?={_LETTER})"
_INNER_STOP = r"""\.(?!\.\.|[\s"')\]}>]*+$)"""
_WORD = rf"(?:(?!{_CLITIC})(?:{_LETTER}|{_JOINER}))++(?:{_INNER_STOP})?"
_TOKEN = rf"(?V1){_CLITIC}|can(?=not\b)|{_WORD}|\.\.\.|--|\S"


class RougeN(ValueCheck, frozen=True, kw_only=True, tag="rouge-n"):
    """The text's ROUGE-N F1 score against the reference `value` is at least `min`."""

    value: Word | UnsetType = UNSET
    min: Annotated[float, doc("The least score, inclusive.", gt=0, le=1)]
    n: Annotated[int, doc("The length of the runs of tokens that are compared.", ge=1, le=9)] = 1

    def _score(self, view: View, value: str) -> float:
        from rouge_score_rs.rouge_scorer import RougeScorer

        kind = f"rouge{self.n}"
        scorer = RougeScorer([kind], tokenizer=SimpleNamespace(tokenize=_tokens))
        # Rounded, so that a score of exactly `min` is not lost to the arithmetic.
        return round(float(scorer.score(value, view.spaced(view.read()))[kind].fmeasure), 12)

    def _ask(self, value: str) -> Ask:
        if len(_tokens(value)) < self.n:
            raise LlmgateError(f"has fewer than {count(self.n, 'token')}, so every score is 0")
        return lambda view: self._score(view, value) >= self.min

    def _reason(self, view: View, value: Any) -> str:
        return (
            f"{view.name} scores {self._score(view, value):.3f} against {show(value)}, but must "
            f"score {'below' if self.negate else 'at least'} {self.min}: {view.quoted()}"
        )


def _tokens(text: str) -> list[str]:
    """Much as the Penn Treebank parts them. The library's default drops all but a to z and digits."""
    return pattern(_TOKEN).findall(composed(text.lower()))
