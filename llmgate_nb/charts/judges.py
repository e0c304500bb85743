"""Charts of how judges behave."""

from collections import Counter
from typing import Any

import altair as alt

from ..statistics.agreement import Agreement
from ..statistics.intervals import Estimate
from ..statistics.queue_risk import QueueRisk
from ..statistics.stability import JudgeStability, Stability
from .style import BAD, GOOD, NEUTRAL, UNSURE, WIDTH, chart, intervals, matrix, percent


def stability(result: Stability) -> list[Any]:
    rows = []
    for r in result:
        seen = "flips" if r.flipped.count else "no flip seen"
        text = f"{seen}: {r.flipped.count:,} of {r.flipped.total:,}" if r.cases else "not tested"
        rows.append((r.judge, r.flipped, text))
        if order := r.order_flipped:
            rows.append((f"{r.judge}, by order", order, f"{order.count:,} of {order.total:,}"))
    overview = intervals(
        rows, "Which judges change their mind?", "The same output, judged again.", "cases that flip"
    )
    return [overview, *(_splits(r) for r in result if r.flipped.count)]


def queue_risk(result: QueueRisk) -> list[Any]:
    rows = result.to_frame()[["threshold", "blocked", "blocked_low", "blocked_high"]]
    title = f"threshold on the mean score of {result.judge}"
    x = alt.X("threshold:Q", title=title).scale(zero=False, nice=False).axis(tickCount=6)
    y = alt.Y("blocked_low:Q", **percent("unchanged commits blocked"))
    band = alt.Chart(rows).mark_area(color=BAD, opacity=0.15).encode(x=x, y=y, y2="blocked_high:Q")
    line = alt.Chart(rows).mark_line(color=BAD).encode(x=x, y="blocked:Q")
    chosen = chart([{"threshold": result.threshold, "blocked": result.risk.value}]).encode(x=x)
    mark = chosen.mark_rule(strokeDash=[4, 3]) + chosen.mark_circle(
        color=BAD, size=90, opacity=1
    ).encode(y="blocked:Q")
    runs = (
        chart([{"threshold": mean} for mean in result.run_means])
        .mark_point(shape="triangle-up", filled=True, color=NEUTRAL, size=60)
        .encode(x=x, y=alt.value(214))
    )
    heading = alt.Title(
        f"At {result.threshold:g}, an unchanged commit is blocked {result.risk.value:.0%} of the time",
        subtitle="The band is a 95% interval. Triangles mark the mean score of each run so far.",
    )
    return [(band + line + mark + runs).properties(title=heading, width=WIDTH, height=220)]


def agreement(result: Agreement) -> list[Any]:
    rows: list[tuple[str, Estimate, str]] = []
    for r in result:
        rows.append((f"{r.judge} passes good", r.true_positive_rate, str(r.true_positive_rate)))
        rows.append((f"{r.judge} fails bad", r.true_negative_rate, str(r.true_negative_rate)))
    sides = ["pass", "fail"]
    tables = [
        matrix(
            [
                {"row": "pass", "column": "pass", "cases": r.true_positives},
                {"row": "pass", "column": "fail", "cases": r.false_negatives},
                {"row": "fail", "column": "pass", "cases": r.false_positives},
                {"row": "fail", "column": "fail", "cases": r.true_negatives},
            ],
            sides,
            sides,
            (r.judge + ("" if r.kappa is None else f", kappa {r.kappa:.2f}"), "label", "judge"),
        )
        for r in result
    ]
    overview = intervals(
        rows,
        "Do the judges agree with the labels?",
        "A useful judge is far right on both.",
        "share of labelled outputs",
    )
    return [overview, alt.concat(*tables, columns=3, spacing=40)]


def _splits(result: JudgeStability) -> Any:
    steps = min(result.repeats, 10)
    bars: Counter[tuple[int, str]] = Counter()
    for row in result.cases:
        step = round(steps * row["passes"] / (row["passes"] + row["fails"]))
        if row["flips"]:
            bars[min(max(step, 1), steps - 1), "flips"] += 1
        else:
            bars[step, "always passes" if row["passes"] >= row["fails"] else "always fails"] += 1
    rows = [
        {"share": step / steps, "kind": kind, "cases": n}
        for (step, kind), n in sorted(bars.items())
    ]
    shares = alt.Scale(domain=[step / steps for step in range(steps + 1)])
    level = alt.Axis(format=".0%", labelAngle=0)
    base = chart(rows).encode(
        x=alt.X("share:O", title="share of its repeats that pass", scale=shares, axis=level),
        y=alt.Y("cases:Q", title="cases", axis=alt.Axis(tickMinStep=1, tickCount=4)),
    )
    colours = alt.Scale(
        domain=["always fails", "flips", "always passes"], range=[BAD, UNSURE, GOOD]
    )
    marks = base.mark_bar().encode(color=alt.Color("kind:N", scale=colours)) + base.mark_text(
        dy=-7
    ).encode(text="cases:Q")
    subtitle = [str(result)]
    if result.identical:
        subtitle.append("The bars count every case, identical ones too.")
    return marks.properties(
        title=alt.Title(f"How {result.judge} splits on each case", subtitle=subtitle),
        width=WIDTH,
        height=150,
    )
