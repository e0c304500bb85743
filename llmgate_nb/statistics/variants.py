"""The former names of statistics/split.py."""

from .split import Split as Variants
from .split import usual_split as variants_in

__all__ = ["Variants", "variants_in"]
