"""Charts of how the app does."""

from collections import Counter
from typing import Any

from ..common.errors import count
from ..common.jsontext import clip
from ..statistics.accuracy import Accuracy
from ..statistics.compare import Comparison
from ..statistics.failure_rate import FailureRate
from ..statistics.fields import FAULTS, Fields
from ..statistics.intervals import Estimate
from ..statistics.reliability import Reliability
from ..statistics.result import entries_of
from .style import chart, intervals, matrix

_MOST_CLASSES = 12
_MOST_FIELDS = 25


def failure_rate(result: FailureRate) -> list[Any]:
    rows: list[tuple[str, Estimate, str]]
    rows = [
        (f"{r.judge} alone", r.judge_alone, str(r.judge_alone))
        for r in result
        if r.judge_alone.total
    ]
    if labels := next((r.labels_alone for r in result if r.labels_alone.total), None):
        rows.append(("labels alone", labels, str(labels)))
    rows += [
        (f"{r.judge}, corrected", r.estimate, str(r.estimate))
        for r in result
        if r.estimate and r.method == "corrected"
    ]
    subtitle = "A judge alone is off by its errors."
    if any(r.method != "corrected" for r in result):
        subtitle = "A judge is corrected only if it beats chance on random labels."
    return [intervals(rows, "How often does the app fail?", subtitle, "bad outputs")]


def accuracy(result: Accuracy) -> list[Any]:
    expected: Counter[str] = Counter()
    answered: Counter[str] = Counter()
    for row in result.confusion:
        expected[row["expected"]] += row["cases"]
        answered[row["answer"]] += row["cases"]
    classes = sorted(name for name, _ in expected.most_common(_MOST_CLASSES))
    strays = [name for name, _ in answered.most_common() if name not in classes][:4]
    cells: Counter[tuple[str, str]] = Counter()
    for row in result.confusion:
        if row["expected"] in classes:
            answer = row["answer"] if row["answer"] in classes + strays else "(others)"
            cells[row["expected"], answer] += row["cases"]
    columns = classes + strays
    if any(answer == "(others)" for _, answer in cells):
        columns.append("(others)")
    counts = [{"row": row, "column": column, "cases": n} for (row, column), n in cells.items()]
    title = f"Accuracy: {result.overall}" + (
        f"; the {len(classes)} largest classes" if len(classes) < len(expected) else ""
    )
    recall = [
        (clip(e["class"], 30), e["recall"], str(e["recall"]))
        for e in entries_of(result)
        if e["class"] in classes
    ]
    return [
        matrix(counts, classes, columns, (title, "expected", "the app's answer")),
        intervals(
            recall, "Recall by class", "The share of each class that it gets right.", "recall"
        ),
    ]


def fields(result: Fields) -> list[Any]:
    entries = sorted(entries_of(result), key=lambda entry: entry["accuracy"].value)
    rows = []
    for entry in entries[:_MOST_FIELDS]:
        right = entry["accuracy"]
        faults = [f"{entry[kind]:,} {kind}" for kind in FAULTS if entry[kind]]
        words = ", ".join([f"{right.count:,} of {right.total:,} right", *faults])
        rows.append((entry["field"], right, words))
    subtitle = "The worst field comes first."
    if len(rows) < len(entries):
        subtitle = f"The worst {len(rows)} of {len(entries):,} fields."
    return [intervals(rows, "Which fields does it get wrong?", subtitle, "accuracy")]


def reliability(result: Reliability) -> list[Any]:
    def panel(column: str, title: str, subtitle: str) -> Any:
        rows = [
            (f"k = {e['k']}", e[column], f"{e[column]}, {count(e[column].total, 'input')}")
            for e in entries_of(result)
        ]
        return intervals(rows, title, subtitle, "chance, for an average input")

    return [
        panel("pass_all", "Does it pass every time?", "pass^k: all of k tries pass."),
        panel("pass_any", "Does it pass at least once?", "pass@k: one or more of k tries pass."),
    ]


def comparison(result: Comparison) -> list[Any]:
    rows = [
        (d.measure, d.difference, f"{d.ruling}: {d.before:.1%} to {d.after:.1%}") for d in result
    ]
    reach = min(1.0, 1.1 * max(max(-d.difference.low, d.difference.high) for d in result))
    subtitle = "The other recording against this one, input by input."
    dots = intervals(rows, "What changed?", subtitle, "change in pass rate", (-reach, reach))
    return [dots + chart([{"value": 0}]).mark_rule(strokeDash=[4, 3]).encode(x="value:Q")]
