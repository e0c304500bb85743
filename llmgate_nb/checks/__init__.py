"""Deterministic checks. A class's fields are its keys in a gate file.

Contains(id="no-disclaimer", value="as an AI", ignore_case=True, negate=True)
"""

from . import (
    agents,
    counts,
    form,
    grounding,
    leaks,
    measures,
    overlap,
    python,
    structure,
    syntax,
    text,
)
from .agents import *  # noqa: F403
from .base import Check as Check
from .counts import *  # noqa: F403
from .form import *  # noqa: F403
from .grounding import *  # noqa: F403
from .leaks import *  # noqa: F403
from .measures import *  # noqa: F403
from .overlap import *  # noqa: F403
from .python import *  # noqa: F403
from .structure import *  # noqa: F403
from .syntax import *  # noqa: F403
from .text import *  # noqa: F403

__all__ = ["Check"]
__all__ += text.__all__
__all__ += measures.__all__
__all__ += counts.__all__
__all__ += overlap.__all__
__all__ += structure.__all__
__all__ += syntax.__all__
__all__ += grounding.__all__
__all__ += agents.__all__
__all__ += form.__all__
__all__ += python.__all__
__all__ += leaks.__all__
