"""The colours and marks that all charts share. No meaning rests on colour alone."""

from typing import Any

import altair as alt

from ..common.table import Row

WIDTH = 520
GOOD = "#2c6fad"
BAD = "#c8481f"
UNSURE = "#d99a00"
NEUTRAL = "#555555"


def chart(rows: list[Row]) -> alt.Chart:
    return alt.Chart({"values": rows})


def intervals(rows: list[Row], title: str, subtitle: str, axis: str) -> Any:
    """A dot and its interval for each row of `name`, `value`, `low`, `high` and `text`."""
    base = chart(rows).encode(
        y=alt.Y("name:N", title=None, sort=None, axis=alt.Axis(ticks=False, domain=False))
    )
    scale = alt.Scale(domain=[0, 1])
    line = base.mark_rule(color=NEUTRAL, strokeWidth=2).encode(
        x=alt.X("low:Q", title=axis, scale=scale, axis=alt.Axis(format="%", tickCount=5)),
        x2="high:Q",
    )
    dot = base.mark_circle(color=NEUTRAL, size=90, opacity=1).encode(x="value:Q")
    text = base.mark_text(align="left", dx=12, fontSize=12).encode(
        x=alt.value(WIDTH), text="text:N"
    )
    return (line + dot + text).properties(
        title=alt.Title(title, subtitle=subtitle), width=WIDTH, height=alt.Step(28)
    )
