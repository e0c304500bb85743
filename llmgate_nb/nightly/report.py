"""What a night found."""

from dataclasses import dataclass, field
from pathlib import Path

from ..common.errors import count
from ..common.jsontext import Row
from ..statistics.intervals import rate
from ..statistics.result import EstimateTable
from .alerts import Alert
from .history import Night
from .trend import LEARNING, Trend


@dataclass(repr=False)
class Report(EstimateTable):
    """What `run` returns. It shows as a table, with a row for each judge and check.

    Attributes:
        name: The gate's name.
        page: The report, as an HTML file.
        broken: Why nothing was measured, or None.
        alerts: Each change beyond noise, with its `subject`, `cause` and `text`.
        remarks: What else the reader should know.
        headline: The night in a few words.

    >>> report = lg.nightly.run("missing.advisory.yaml")
    >>> report.headline, report.broken
    ('The job is broken', 'missing.advisory.yaml: No such file or directory')
    """

    name: str
    page: Path
    _night: Night
    broken: str | None = None
    alerts: list[Alert] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    _trends: list[Trend] = field(default_factory=list)

    @property
    def headline(self) -> str:
        if self.broken:
            return "The job is broken"
        if self.alerts:
            return count(len(self.alerts), "alert")
        if all(trend.learning for trend in self._trends):
            return "Learning"
        return "No change beyond noise"

    def _entries(self) -> list[Row]:
        return [
            {
                "kind": trend.point.kind,
                "id": trend.point.id,
                "passed": rate(len(seen.judged - seen.failed), len(seen.judged)),
                "usual": usual(trend),
            }
            for trend in self._trends
            for seen in trend.seen[-1:]
        ]

    def _notes(self) -> list[str]:
        found = [self.broken] if self.broken else [alert.text for alert in self.alerts]
        return [
            f"{self.name}, {self._night.date}: {self.headline}.",
            *found,
            *self.remarks,
            f"The report is {self.page}.",
        ]


def usual(trend: Trend, lead: str = "") -> str:
    """The range of a quiet night in words, after `lead`; or how long it still has to learn."""
    if band := trend.band():
        return f"{lead}{band[0]:.0%} to {band[1]:.0%}"
    return f"learning, night {len(trend.seen)} of {LEARNING}"


def night_of(report: Report) -> Night:
    return report._night


def trends_of(report: Report) -> list[Trend]:
    return report._trends
