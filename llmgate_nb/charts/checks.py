"""Charts of what checks catch, and of what a gate found."""

from typing import Any

import altair as alt

from ..common.errors import LlmgateError, count
from ..common.table import notes_of
from ..gate.verdict import Verdict
from ..statistics.evidence import Evidence, budget_of
from ..statistics.result import entries_of
from ..study.strength import Strength
from .style import BAD, GOOD, UNSURE, WIDTH, beside, chart, intervals, names, percent


def evidence(result: Evidence) -> list[Any]:
    rows = [row for row in entries_of(result) if "caught" in row]
    if not rows:
        raise LlmgateError(f"there are no figures to plot. {notes_of(result)[0]}")
    subtitle = "Held-out." if result.held_out else "Not held-out."
    widest = max(2 * budget_of(result), *(row["falsely_failed"].high for row in rows))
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
        raise LlmgateError(f"there is nothing to plot. {notes_of(result)[0]}")
    rows = [
        (row["damage"], rate, f"{row['ruling']}: {rate.count:,} of {rate.total:,} caught")
        for row in entries_of(result)
        for rate in [row["caught"]]
    ]
    subtitle = "Good outputs, damaged on purpose."
    return [intervals(rows, "How strong is this gate?", subtitle, "damaged outputs caught")]


def verdict(result: Verdict) -> list[Any]:
    if not result.checks:
        raise LlmgateError(f"the gate gave no answer to plot: {result.error}")
    rows = [
        {
            "check": check.id,
            "status": check.status,
            "share": check.passed / max(total, 1),
            "text": f"{check.status.upper()}: {check.passed:,} of {total:,} pass; needs {check.rule}",
        }
        for check in result.checks
        for total in [check.passed + check.failed + check.errors]
    ]
    base = chart(rows).encode(y=names("check"))
    colours = alt.Scale(domain=["pass", "fail", "error"], range=[GOOD, BAD, UNSURE])
    bars = base.mark_bar(height=16).encode(
        x=alt.X("share:Q", **percent("cases that pass")),
        color=alt.Color("status:N", scale=colours, legend=None),
    )
    title = alt.Title(f"Gate {result.gate}: {result.status}", subtitle=count(result.cases, "case"))
    return [(bars + beside(base)).properties(title=title, width=WIDTH, height=alt.Step(28))]
