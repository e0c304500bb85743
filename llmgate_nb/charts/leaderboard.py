"""Charts of a leaderboard."""

from collections.abc import Sequence
from typing import Any

import altair as alt

from ..common.jsontext import Row, clip
from ..statistics.leaderboard import Leaderboard, Standing, ranked_by
from ..statistics.usage import dollars_for_thousand
from .style import BAD, GOOD, UNSURE, WIDTH, chart, intervals, percent

_MOST_NAMES = 8
_KINDS = {
    "best": (GOOD, "diamond"),
    "tied": (GOOD, "diamond"),
    "not clearly worse": (GOOD, "circle"),
    "worse": (BAD, "triangle-down"),
    "incomplete": (UNSURE, "square"),
}


def leaderboard(board: Leaderboard) -> list[Any]:
    """Quality against cost, for those whose cost is known; and below it, all in order."""
    priced = [row for row in board if row.cost is not None]
    rows = []
    for row in board:
        rate = row.scores[board.target].rate
        cost = "" if row.cost is None else f", {dollars_for_thousand(row.cost)}"
        passed = f"{rate.value:.1%}" if rate.total else "none measured"
        rows.append((row.variant, rate, f"{passed}, {row.ruling}{cost}"))
    subtitle = f"By {ranked_by(board)}." if priced else f"By {ranked_by(board)}. No cost is known."
    ranking = intervals(rows, f"Which {board.by} is best?", subtitle, "pass rate")
    ranking = ranking.properties(height=alt.Step(28 if len(rows) < 12 else 18))
    return [_against_cost(board, priced), ranking] if len(priced) > 1 else [ranking]


def _against_cost(board: Leaderboard, priced: Sequence[Standing]) -> Any:
    rows: list[Row] = [
        {"name": clip(row.variant, 30), "ruling": row.ruling, "cost": 1000 * (row.cost or 0)}
        | {"rate": rate.value, "low": rate.low, "high": rate.high}
        for row in priced
        for rate in [row.scores[board.target].rate]
    ]
    costs = [row["cost"] for row in rows]
    is_wide = min(costs) > 0 and max(costs) > 10 * min(costs)
    scale = alt.Scale(type="log" if is_wide else "linear", nice=False, padding=24)
    if not is_wide:
        scale = alt.Scale(domain=[0, 1.1 * max(costs) or 1])
    title = "cost of 1,000 outputs" + (", on a log scale" if is_wide else "")
    axis = alt.Axis(format="$,.3~r", tickCount=5)
    x = alt.X("cost:Q", title=title, scale=scale, axis=axis)
    y = alt.Y("rate:Q", **percent("pass rate", (int(10 * min(r["low"] for r in rows)) / 10, 1)))
    rulings = [ruling for ruling in _KINDS if any(row["ruling"] == ruling for row in rows)]
    colours, shapes = zip(*(_KINDS[ruling] for ruling in rulings), strict=True)
    base = chart(rows).encode(x=x)
    lines = base.mark_rule(color="#999", opacity=0.6).encode(y="low:Q", y2="high:Q")
    points = base.mark_point(filled=True, size=110, opacity=1).encode(
        y,
        alt.Color("ruling:N").scale(domain=rulings, range=list(colours)),
        alt.Shape("ruling:N").scale(domain=rulings, range=list(shapes)),
    )
    subtitle = ["Higher and further left is better. Lines are 95% intervals."]
    named = rows
    if len(rows) > _MOST_NAMES:
        named = [row for row in rows if not any(_beats(other, row) for other in rows)]
        subtitle.append("Only those that nothing cheaper beats are named.")
    if unknown := len(board) - len(priced):
        subtitle.append(f"Not shown, as their cost is unknown: {unknown}.")
    names = chart(named).mark_text(align="left", dx=9, dy=-7, fontSize=12)
    layers = lines + points + names.encode(x=x, y=y, text="name:N")
    heading = alt.Title("Quality against cost", subtitle=subtitle)
    return layers.properties(title=heading, width=WIDTH, height=280)


def _beats(row: Row, other: Row) -> bool:
    return bool(row["cost"] < other["cost"] and (row["rate"] or 0) >= (other["rate"] or 0))
