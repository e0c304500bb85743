"""The colours and marks that all charts share. No meaning rests on colour alone."""

from collections.abc import Iterable, Sequence
from typing import Any

import altair as alt

from ..common.jsontext import Row
from ..statistics.intervals import Estimate

WIDTH = 460
GOOD = "#2c6fad"
BAD = "#c8481f"
UNSURE = "#d99a00"
NEUTRAL = "#555555"
# A picture cannot see Lab's colours, but the browser tells it whether the page around it is dark.
IN_THE_DARK = f"""<style>@media (prefers-color-scheme: dark) {{
svg > rect {{ fill: #111 }}
[stroke="white"] {{ stroke: #111 }}
[stroke="#eee"] {{ stroke: #333 }}
[fill="#000"], [fill="black"] {{ fill: #eee }}
[fill="#555"], [fill="{NEUTRAL}"] {{ fill: #bbb }}
[stroke="{NEUTRAL}"], [stroke="black"] {{ stroke: #bbb }}
[fill="{GOOD}"] {{ fill: #4f95d6 }}
}}</style>"""


def chart(rows: list[Row]) -> alt.Chart:
    return alt.Chart({"values": rows})


def names(field: str) -> alt.Y:
    axis = alt.Axis(ticks=False, domain=False, labelPadding=8)
    return alt.Y(f"{field}:N", title=None, sort=None, axis=axis)


def percent(title: str, domain: Sequence[float] = (0, 1)) -> dict[str, Any]:
    """The settings of an axis of shares."""
    axis = alt.Axis(format="%", tickCount=5)
    return {"title": title, "scale": alt.Scale(domain=list(domain)), "axis": axis}


def beside(rows: alt.Chart) -> Any:
    """Each row's `text`, at the right of its chart."""
    words = rows.mark_text(align="left", dx=14, fontSize=12)
    return words.encode(x=alt.value(WIDTH), text="text:N")


def intervals(
    estimates: Iterable[tuple[str, Estimate, str]],
    title: str,
    subtitle: str,
    axis: str,
    domain: Sequence[float] = (0, 1),
) -> Any:
    """For each name a dot, its 95% interval as a line, and some words at the right."""
    rows = [
        {"name": name, "text": text}
        | ({"value": e.value, "low": e.low, "high": e.high} if e.value is not None else {})
        for name, e, text in estimates
    ]
    base = chart(rows).encode(y=names("name"))
    x = alt.X("low:Q", **percent(axis, domain))
    line = base.mark_rule(color=NEUTRAL, strokeWidth=2).encode(x=x, x2="high:Q")
    dot = base.mark_circle(color=NEUTRAL, size=90, opacity=1).encode(x="value:Q")
    heading = alt.Title(title, subtitle=f"{subtitle} Lines are 95% intervals.")
    return (beside(base) + line + dot).properties(title=heading, width=WIDTH, height=alt.Step(28))


def matrix(
    cells: list[Row], rows: Sequence[str], columns: Sequence[str], titles: tuple[str, str, str]
) -> Any:
    """Counts of `cases` by `row` and `column`: blue where the two are the same, red where they differ."""
    totals = {name: sum(cell["cases"] for cell in cells if cell["row"] == name) for name in rows}
    marked = [
        cell
        | {
            "right": cell["row"] == cell["column"],
            "share": cell["cases"] / max(totals[cell["row"]], 1),
        }
        for cell in cells
    ]
    title, row_title, column_title = titles
    slant = alt.Axis(
        orient="top", labelAngle=0 if len(columns) < 4 else -35, ticks=False, domain=False
    )
    bare = alt.Axis(ticks=False, domain=False)
    base = chart(marked).encode(
        x=alt.X("column:N", title=column_title, scale=alt.Scale(domain=list(columns)), axis=slant),
        y=alt.Y("row:N", title=row_title, scale=alt.Scale(domain=list(rows)), axis=bare),
    )
    tiles = base.mark_rect(stroke="white", strokeWidth=2).encode(
        alt.Color("right:N", legend=None).scale(domain=[True, False], range=[GOOD, BAD]),
        alt.Opacity("share:Q", legend=None).scale(domain=[0, 1], range=[0.1, 0.65]),
    )
    numbers = base.mark_text(fontSize=13).encode(text="cases:Q")
    return (tiles + numbers).properties(title=title, width=alt.Step(56), height=alt.Step(36))
