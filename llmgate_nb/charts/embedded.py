"""Charts within our own pages, as SVG. They take the page's colours, so they suit a dark theme too."""

import datetime as dt
import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import altair as alt
import vl_convert

from ..common.jsontext import Row
from .style import chart

_GOOD, _BAD, _UNSURE = "var(--good)", "var(--bad)", "var(--amber)"
_WIDE = 860


def spread_of_scores(columns: list[Row], scale: tuple[float, float], threshold: float) -> str:
    """Each column has a `title`, a `kind`, and its `low`, `mean` and `high` score."""
    step = _WIDE / max(len(columns), 1)
    rows = [column | {"x": step * (number + 0.5)} for number, column in enumerate(columns)]
    data = {"columns": rows, "threshold": [{"mean": threshold}]}
    return _in_page(_spread_layout(scale, step) | {"datasets": data})


@lru_cache(maxsize=32)
def _spread_layout(scale: tuple[float, float], step: float) -> dict[str, Any]:
    """Without its data, so that moving the threshold's slider does not build it again."""
    base = alt.Chart({"name": "columns"}).encode(x=alt.X("x:Q", scale=None, axis=None))
    axis = alt.Axis(values=[scale[0], sum(scale) / 2, scale[1]], format=".4~g")
    ends = alt.Scale(domain=list(scale), nice=False, zero=False)
    y = alt.Y("mean:Q", title=None, scale=ends, axis=axis)
    colours = alt.Scale(domain=["pass", "fail", "flips"], range=[_GOOD, _BAD, _UNSURE])
    coloured = base.encode(color=alt.Color("kind:N", scale=colours, legend=None))
    ranges = coloured.mark_rule(opacity=0.55, strokeWidth=1.5, aria=False).encode(
        y="low:Q", y2="high:Q"
    )
    means = coloured.mark_circle(size=14 if step < 8 else 56, opacity=1, aria=False).encode(y=y)
    line = alt.Chart({"name": "threshold"}).mark_rule(
        color="currentColor", strokeDash=[5, 4], aria=False
    )
    unseen = base.mark_rule(color="currentColor", opacity=0, strokeWidth=step)  # For clicks.
    targets = unseen.encode(description="title:N")
    return _styled(ranges + means + line.encode(y="mean:Q") + targets, _WIDE, 150)


def pass_rate_by_night(
    dates: Sequence[dt.date], rates: Sequence[float], band: tuple[float, float] | None
) -> str:
    """`band` is where a quiet night should lie."""
    shown = [*rates, *(band or ())]
    ends = (
        max(0, math.floor(10 * min(shown) - 0.2) / 10),
        min(1, math.ceil(10 * max(shown) + 0.2) / 10),
    )
    rows: list[Row] = [
        {"date": f"{date}T00:00Z", "rate": rate, "title": f"{date}: {rate:.1%}"}
        for date, rate in zip(dates, rates, strict=True)
    ]
    days = alt.Axis(values=[rows[0]["date"], rows[-1]["date"]], format="%Y-%m-%d", grid=False)
    x = alt.X("date:T", title=None, scale=alt.Scale(type="utc"), axis=days)
    percent = alt.Axis(values=list(ends), format=".0%")
    y = alt.Y("rate:Q", title=None, scale=alt.Scale(domain=list(ends), nice=False), axis=percent)
    usual = chart([{"rate": band[0], "high": band[1]}] if band else [])
    layers = [
        usual.mark_rect(color=_GOOD, opacity=0.14, aria=False).encode(y=y, y2="high:Q"),
        chart(rows).mark_line(color=_GOOD, strokeWidth=1.5, aria=False).encode(x=x, y=y),
    ]
    for part, colour, size in ((rows[:-1], _GOOD, 30), (rows[-1:], "var(--tone)", 90)):
        dots = chart(part).mark_circle(color=colour, size=size, opacity=1)
        layers.append(dots.encode(x=x, y=y, description="title:N"))
    return _in_page(_styled(alt.layer(*layers), 330, 110))


def _styled(layers: Any, width: int, height: int) -> dict[str, Any]:
    labels = {"labelColor": "currentColor", "labelFontSize": 12, "labelPadding": 8}
    axis = labels | {"gridColor": "var(--rule)", "domain": False, "ticks": False, "aria": False}
    config = {"view": {"stroke": None}, "axis": axis}
    page = {"width": width, "height": height, "background": "transparent", "config": config}
    return {**layers.to_dict(validate=False), **page}


def _in_page(spec: dict[str, Any]) -> str:
    """A mark with a `description` shows it under the pointer."""
    svg = vl_convert.vegalite_to_svg(spec)
    svg = re.sub(
        r'<(path|line) (aria-label="([^"]*)"[^>]*)/>', r"<\1 \2><title>\3</title></\1>", svg
    )
    # HTML needs no namespaces, and without them the page names no address at all.
    return re.sub(r' xmlns(:\w+)?="[^"]*"', "", svg, count=2)
