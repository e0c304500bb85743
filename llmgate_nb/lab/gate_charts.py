"""Charts of what a gate found."""

from typing import Any

import altair as alt

from ..common.errors import LlmgateError, count
from ..gate.verdict import Verdict
from .marks import BAD, GOOD, UNSURE, WIDTH, chart, names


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
    bars = base.mark_bar(height=16).encode(
        x=alt.X(
            "share:Q",
            title="cases that pass",
            scale=alt.Scale(domain=[0, 1]),
            axis=alt.Axis(format="%", tickCount=5),
        ),
        color=alt.Color(
            "status:N",
            scale=alt.Scale(domain=["pass", "fail", "error"], range=[GOOD, BAD, UNSURE]),
            legend=None,
        ),
    )
    text = base.mark_text(align="left", dx=12, fontSize=12).encode(
        x=alt.value(WIDTH), text="text:N"
    )
    title = alt.Title(f"Gate {result.gate}: {result.status}", subtitle=count(result.cases, "case"))
    return [(bars + text).properties(title=title, width=WIDTH, height=alt.Step(28))]
