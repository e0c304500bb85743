"""The report as one HTML page that needs nothing else."""

from collections.abc import Sequence
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..cases.conversation import transcript
from ..charts.embedded import pass_rate_by_night
from ..checks.secrets import mask
from ..common.errors import count
from ..common.jsontext import clip
from .findings import Findings
from .history import Night
from .report import Report, night_of, trends_of, usual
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
        kind: [t for t in trends_of(report) if t.point.kind == kind]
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
        night=night_of(report),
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
        usual=partial(usual, lead="usual "),
        count=count,
    )


def _chart(trend: Trend) -> Markup:
    dates = [seen.night.date for seen in trend.seen[-_NIGHTS:]]
    return Markup(pass_rate_by_night(dates, trend.rates[-_NIGHTS:], trend.band()))
