"""Judges: opinions on a case that advise, and never gate. A class's fields are its advisory keys.

Rubric("helpful", "The reply solves the problem.", model="gpt-4.1-mini")
"""

from .base import Judge
from .python import function
from .rubric import Rubric

__all__ = ["Judge", "Rubric", "function"]
