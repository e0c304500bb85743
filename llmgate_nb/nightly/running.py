"""One night, from the advisory file to the report."""

import datetime as dt
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from msgspec.structs import replace

from ..common.calling import storable
from ..common.errors import LlmgateError
from ..common.files import StrPath, write_atomically
from . import history, judging, slack
from .findings import Findings
from .history import Night
from .measuring import measure
from .page import page
from .report import Report
from .settings import Settings, settings

RESULT = "night.json"  # Beside the page: tonight's line of history, for the command to read.


def run(advisory: StrPath, **parameters: Any) -> Report:
    """Judge tonight's outputs, add them to the history, write the page, tell Slack, and return the Report.

    The parameters are those of nightly.ipynb. A wrong one raises; a broken job is a Report too.

        run("exports/support.advisory.yaml", cases="logs/today.jsonl", slice_by="language").alerts
    """
    options = completed(settings({"advisory": advisory, **parameters}))
    try:
        report, findings = measure(options)
    except LlmgateError as error:
        return broken(options, str(error))
    _publish(report, findings, options)
    judging.finish(report.page.parent)
    return report


def completed(options: Settings) -> Settings:
    date = options.date or dt.datetime.now(dt.UTC).date()
    return replace(options, date=date, out=options.out or f".llmgate/nightly/{options.name}")


def broken(options: Settings, problem: str) -> Report:
    report = Report(
        options.name,
        options.page,
        Night(format=history.FORMAT, date=options.date or dt.date.min, broken=True),
    )
    report.broken = storable(problem)
    report.page.with_name("missed.jsonl").unlink(missing_ok=True)
    _publish(report, None, options)
    return report


def _publish(report: Report, findings: Findings | None, options: Settings) -> None:
    """History and the page come first, so that a service which is down loses neither."""
    night, earlier = report._night, []
    with suppress(LlmgateError):
        earlier = history.before(options.nights, night.date)
    # A broken second run must not cost a date its point.
    if not ((kept := options.nights / f"{night.date}.json").exists() and night.broken):
        history.write(kept, night)
    write_atomically(report.page, page(report, findings, options.slice_by, earlier))
    history.write(report.page.with_name(RESULT), night)
    if options.dry_run:
        print(json.dumps(slack.message(report, options.link), indent=1, ensure_ascii=False))
        return
    if os.environ.get(slack.WEBHOOK):
        with _warning(report, "Slack"):
            slack.send(slack.message(report, options.link))
    if options.mlflow:
        with _warning(report, "MLflow"):
            _log(report, options)


@contextmanager
def _warning(report: Report, service: str) -> Iterator[None]:
    try:
        yield
    except LlmgateError as error:
        report.remarks.append(f"Warning: {service} did not get this report: {error}")


def _log(report: Report, options: Settings) -> None:
    from ..integrations.mlflow import log_night

    night = report._night
    log_night(
        store=str(options.mlflow),
        gate=report.name,
        date=night.date,
        parameters={
            key: str(getattr(options, key)) for key in ("sample", "repeats", "frozen", "max_calls")
        }
        | {"source": str(night.source), "sources": str(night.sources)},
        metrics={f"{t.point.kind}/{t.point.id}": t.rates[-1] for t in report._trends}
        | (
            {}
            if night.broken
            else {"alerts": len(report.alerts), "calls": night.calls, "tokens": night.tokens}
        ),
        report=report.page,
        broken=night.broken,
    )
