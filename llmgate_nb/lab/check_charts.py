"""Charts of what checks catch."""

from typing import Any

from ..common.errors import LlmgateError
from ..statistics.evidence import Evidence
from ..study.strength import Strength
from .marks import intervals


def evidence(result: Evidence) -> list[Any]:
    rows = [row for row in result._entries() if "caught" in row]
    if not rows:
        raise LlmgateError(f"there are no figures to plot. {result._notes()[0]}")
    subtitle = "Held-out." if result.held_out else "Not held-out."
    widest = max(2 * result._budget, *(row["falsely_failed"].high for row in rows))
    return [
        intervals(
            [(row["check"], row[key], f"{row[key].count:,} of {row[key].total:,}") for row in rows],
            title,
            subtitle,
            axis,
            (0, top),
        )
        for key, title, axis, top in (
            ("caught", "What the checks catch", "bad outputs caught", 1),
            ("falsely_failed", "What they cost", "good outputs failed", min(1, widest)),
        )
    ]


def strength(result: Strength) -> list[Any]:
    if not result.caught:
        raise LlmgateError(f"there is nothing to plot. {result._notes()[0]}")
    rows = [
        (kind, rate, f"{result._ruling(kind)}: {rate.count:,} of {rate.total:,} caught")
        for kind, rate in result.caught.items()
    ]
    subtitle = "Good outputs, damaged on purpose."
    return [intervals(rows, "How strong is this gate?", subtitle, "damaged outputs caught")]
