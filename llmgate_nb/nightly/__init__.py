"""The nightly report: what may not block a merge is watched here."""

from ..common.extras import needs

with needs("lab"):
    from .report import Report
    from .running import run

__all__ = ["Report", "run"]
