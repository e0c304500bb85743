"""Measure one night, and hold it against those before it."""

import datetime as dt
from collections.abc import Iterator
from pathlib import Path

from scipy.stats import binomtest

from ..cases.case import Case
from ..common import modules
from ..common.errors import LlmgateError, count, some
from ..common.files import write_atomically
from ..gate.file import Gate, read_gate
from ..integrations.redact import Redact
from ..judges.python import External, Function, with_function_from
from ..recording.recipe import read_recipe
from ..recording.stamp import code_hashes, require_fresh
from ..statistics.intervals import independent
from ..statistics.outcomes import outcomes
from ..study.advisory import read_advisory
from ..study.export.case_file import json_lines
from . import history, judging, outputs
from .alerts import WORDS, Alert, alerts
from .findings import Findings
from .history import Night, OutputSource
from .report import Report
from .settings import Settings
from .trend import Trend

_CHANCE = 0.0005


def measure(options: Settings) -> tuple[Report, Findings]:
    path, out, date = Path(options.advisory), Path(str(options.out)), options.date or dt.date.min
    advisory, earlier = read_advisory(path), history.nights_before(options.nights, date)
    gate = read_gate(path.parent / advisory.header.gate)
    judges = [
        with_function_from(j, path.parent) if isinstance(j, Function) else j
        for j in advisory.judges
        if not isinstance(j, External)
    ]
    redact = (
        modules.load(options.redact, Path()) if isinstance(options.redact, str) else options.redact
    )
    source, cases, sources = outputs.outputs(options, gate, out, redact)
    if not any(case.output is not None for case in cases):
        raise LlmgateError("no case has an output")
    if options.slice_by and all(case.get(options.slice_by) is None for case in cases):
        raise LlmgateError(f"`slice_by` names `{options.slice_by}`, which no case has")
    frozen, remarks = outputs.frozen(path, gate, options.frozen, redact) if judges else ([], [])
    judged = judging.judge(judges, cases, frozen, options, out)
    findings = Findings(judged, gate.checks, advisory.checks)
    code = code_hashes(gate.checks, gate.folder) | code_hashes(advisory.checks, path.parent)
    night = Night(
        format=history.FORMAT,
        date=date,
        source=source,
        sources=sources,
        cases=sorted(str(case.id) for case in judged.sample),
        frozen=sorted(str(j.case.id) for scores in judged.frozen[:1] for j in scores.rows),
        worth=independent([case.group or (case.id,) for case in judged.sample]),
        points=list(findings.points(source, options.repeats, code)),
        calls=sum(run.new for run in judged.runs),
        tokens=sum(run.input_tokens + run.output_tokens for run in judged.runs),
    )
    nights = [*(n for n in earlier if not n.broken), night]
    trends = [Trend(point, nights) for point in night.points if night.judged(point)]
    if not trends:
        raise LlmgateError(
            f"no judge or check has an answer for these cases. {some(findings.check_errors(), 1)}"
        )
    found = alerts(trends, nights)
    if source == "recorded":
        told = {alert.subject for alert in found}
        found += [a for a in _against_the_recording(gate, cases, redact) if a.subject not in told]
    external = [judge.id for judge in advisory.judges if isinstance(judge, External)]
    remarks = [
        *_case_remarks(source, len(judged.sample), len(cases), options),
        *_series_remarks(trends),
        *(f"Judge {name} is external, and was not run." for name in external),
        *remarks,
        *judged.remarks,
        *findings.check_errors(),
    ]
    missed = findings.missed()
    write_atomically(out / "missed.jsonl", json_lines(missed))
    if missed:
        failed = count(len(missed), "case")
        remarks.append(f"The judges failed {failed} that the gate would pass; see missed.jsonl.")
    return Report(options.name, options.page, night, None, found, remarks, trends), findings


def _case_remarks(
    source: OutputSource, sampled: int, total: int, options: Settings
) -> Iterator[str]:
    if source == "committed":
        yield "The app was not exercised: these are the committed outputs. Use --record or --cases."
    if sampled < total:
        yield f"A sample of {sampled:,} of {count(total, 'case')}."
    if options.reuse:
        yield "Stored judgements were reused, so a judge was not asked afresh."


def _series_remarks(trends: list[Trend]) -> Iterator[str]:
    tested = [trend for trend in trends if trend.point.kind != "frozen"]
    if restarted := dict.fromkeys(trend.point.id for trend in tested if trend.restarted):
        yield f"A new series starts for {some(restarted)}, whose definition or kind of cases changed."
    if learning := dict.fromkeys(trend.point.id for trend in tested if trend.learning):
        yield f"Still learning the noise of {some(learning)}; until then a trend raises no alert."


def _against_the_recording(gate: Gate, cases: list[Case], redact: Redact | None) -> list[Alert]:
    """This needs no history: the same sources gave the committed outputs, so McNemar's test applies."""
    try:
        if require_fresh(read_recipe(gate.folder / str(gate.header.recording))).reason:
            return []
    except LlmgateError:
        return []
    then, now = (
        {
            name: {o.case.group or o.case.id for o in found if o.miss}
            for name, found in outcomes(gate.checks, side).items()
        }
        for side in (outputs.committed(gate, redact), cases)
    )
    return [
        Alert(
            name,
            "model or data",
            f"Check {name} fails {count(len(now[name]), 'input')}, against {len(then[name]):,} "
            f"in the committed recording. {WORDS['model or data']}",
        )
        for name in now
        if (worse := len(now[name] - then[name]))
        and binomtest(worse, len(now[name] ^ then[name]), alternative="greater").pvalue
        < _CHANCE / len(now)
    ]
