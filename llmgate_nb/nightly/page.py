"""The report as one HTML page that needs nothing else."""

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..cases.conversation import transcript
from ..checks.secrets import mask
from ..common.errors import count
from ..common.jsontext import clip
from .findings import Findings
from .history import Night
from .report import Report, learning
from .trend import Trend

_NIGHTS, _CASES = 30, 8


def page(
    report: Report, findings: Findings | None, slice_by: str | None, nights: Sequence[Night]
) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    templates.filters |= {
        "safely": lambda cell: clip(mask(transcript(cell)), 700),
        "n": "{:,}".format,
    }
    by_kind = {
        kind: [t for t in report._trends if t.point.kind == kind]
        for kind in ("judge", "frozen", "check")
    }
    newly = {
        name
        for trend in by_kind["judge"] + by_kind["check"]
        for last in trend.seen[-2:-1]
        for name in trend.seen[-1].failed & (last.judged - last.failed)
    }
    worst = findings.worst() if findings else []
    return templates.get_template("page.html").render(
        report=report,
        night=report._night,
        findings=findings,
        trends=by_kind,
        frozen={trend.point.id: trend for trend in by_kind["frozen"]},
        alerted={alert.subject for alert in report.alerts},
        newly=[name for name in worst if name in newly],
        worst=worst,
        most=_CASES,
        slice_by=slice_by,
        broken_nights=[night.date for night in nights[-_NIGHTS:] if night.broken],
        chart=_chart,
        learning=learning,
        count=count,
    )


def _chart(trend: Trend) -> dict[str, Any]:
    """Positions as percentages of the plot, from its top left."""
    dates, rates, band = (
        [s.night.date for s in trend.seen[-_NIGHTS:]],
        trend.rates[-_NIGHTS:],
        trend.band(),
    )
    low = max(0, (min([*rates, *(band or ())]) * 100 - 2) // 10 * 10)
    high = min(100, -((-max([*rates, *(band or ())]) * 100 - 2) // 10) * 10)

    def y(rate: float) -> float:
        return round(100 * (high - 100 * rate) / (high - low), 1)

    days = (dates[-1] - dates[0]).days
    xs = [round(100 * (date - dates[0]).days / days, 1) if days else 100 for date in dates]
    return {
        "ends": (int(high), int(low)),
        "band": band and (y(band[1]), y(band[0]) - y(band[1])),
        "dots": list(zip(xs, map(y, rates), dates, rates, strict=True)),
    }
