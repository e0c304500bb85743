"""Judges: opinions on a case that advise, and never gate. A class's fields are its advisory keys.

Rubric("helpful", "The reply solves the problem.", model="gpt-4.1-mini")
"""

from .base import Judge
from .faithfulness import Faithfulness
from .local import LocalFaithfulness, LocalRelevance
from .pairwise import Pairwise
from .python import function
from .rubric import Correctness, Relevance, Rubric

__all__ = [
    "Correctness",
    "Faithfulness",
    "Judge",
    "LocalFaithfulness",
    "LocalRelevance",
    "Pairwise",
    "Relevance",
    "Rubric",
    "function",
]
