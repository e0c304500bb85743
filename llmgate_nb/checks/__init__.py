"""Deterministic checks. A class's fields are its keys in a gate file.

Contains(id="no-disclaimer", value="as an AI", ignore_case=True, negate=True)
"""

from . import measures, structure, text
from .base import Check as Check
from .measures import *  # noqa: F403
from .structure import *  # noqa: F403
from .text import *  # noqa: F403

__all__ = ["Check"]
__all__ += text.__all__
__all__ += measures.__all__
__all__ += structure.__all__
