"""Charts of how judges behave."""

from collections import Counter
from typing import Any

import altair as alt

from ..common.errors import LlmgateError
from ..study.stability import JudgeStability, Stability
from .marks import BAD, GOOD, UNSURE, WIDTH, chart, intervals


def stability(result: Stability) -> list[Any]:
    if not result:
        raise LlmgateError("there is nothing to plot yet; call study.judge(…, repeats=5) first")
    rows = [
        {
            "name": r.judge,
            "value": r.flipped.value,
            "low": r.flipped.low,
            "high": r.flipped.high,
            "text": f"{r.ruling}: {r.flipped.count:,} of {r.flipped.total:,}"
            if r.cases
            else r.ruling,
        }
        for r in result
    ]
    title = "Which judges change their mind?"
    overview = intervals(
        rows, title, "The same output, judged again. Lines are 95% intervals.", "cases that flip"
    )
    return [overview, *(_splits(r) for r in result if r.flipped.count)]


def _splits(result: JudgeStability) -> Any:
    steps = min(result.repeats, 10)
    bars: Counter[tuple[int, str]] = Counter()
    for row in result.cases:
        step = round(steps * row["passes"] / (row["passes"] + row["fails"]))
        kind = (
            "always fails"
            if not row["passes"]
            else "always passes"
            if not row["fails"]
            else "flips"
        )
        bars[min(max(step, 1), steps - 1) if kind == "flips" else step, kind] += 1
    rows = [
        {"share": step / steps, "kind": kind, "cases": n}
        for (step, kind), n in sorted(bars.items())
    ]
    shares = alt.Scale(domain=[step / steps for step in range(steps + 1)])
    base = chart(rows).encode(
        x=alt.X(
            "share:O",
            title="share of its repeats that pass",
            scale=shares,
            axis=alt.Axis(format=".0%", labelAngle=0),
        ),
        y=alt.Y("cases:Q", title="cases", axis=alt.Axis(tickMinStep=1, tickCount=4)),
    )
    colours = alt.Scale(
        domain=["always fails", "flips", "always passes"], range=[BAD, UNSURE, GOOD]
    )
    marks = base.mark_bar().encode(color=alt.Color("kind:N", scale=colours)) + base.mark_text(
        dy=-7
    ).encode(text="cases:Q")
    return marks.properties(
        title=alt.Title(f"How {result.judge} splits on each case", subtitle=str(result)),
        width=WIDTH,
        height=150,
    )
