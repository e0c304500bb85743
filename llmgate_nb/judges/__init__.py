"""Judges: opinions on a case that advise, and never gate. A class's fields are its advisory keys.

Rubric("helpful", "The reply solves the problem.", model="gpt-4.1-mini")
"""

from .adapted.deepeval import deepeval
from .adapted.futureagi import futureagi
from .adapted.mlflow import mlflow
from .adapted.phoenix import phoenix
from .adapted.ragas import ragas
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
    "deepeval",
    "function",
    "futureagi",
    "mlflow",
    "phoenix",
    "ragas",
]
