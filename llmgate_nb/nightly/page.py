"""The report as one HTML page that needs nothing else."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..cases.conversation import transcript
from ..charts.embedded import pass_rate_by_night
from ..common.errors import count
from ..common.jsontext import clip
from ..common.secrets import mask
from .case_lists import case_sections
from .findings import Findings
from .history import Night
from .report import Report, details_of, night_of, rows_of
from .trend import Trend

_NIGHTS = 30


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
    rows, details = rows_of(report), details_of(report)
    sections = list(case_sections(details, findings)) if findings else []
    return templates.get_template("page.html").render(
        report=report,
        night=night_of(report),
        details=details,
        findings=findings,
        judges=[row for row in rows if row.kind == "judge"],
        frozen={row.id: row for row in rows if row.kind == "frozen"},
        checks=[row for row in rows if row.kind == "check"],
        alerted={(raised.kind, raised.alert.subject) for raised in details.raised},
        sections=sections,
        slice_by=slice_by,
        broken_nights=[night.date for night in nights[-_NIGHTS:] if night.broken],
        chart=_chart,
        count=count,
    )


def _chart(trend: Trend) -> Markup:
    dates = [seen.night.date for seen in trend.seen[-_NIGHTS:]]
    return Markup(pass_rate_by_night(dates, trend.rates[-_NIGHTS:], trend.band()))
