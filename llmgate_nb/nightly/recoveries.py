"""What was wrong on the night before, and is right again tonight."""

from collections.abc import Iterator, Sequence

from .alerts import Raised, beyond_noise, subject_words
from .history import Night
from .trend import Trend, trends


def recoveries(
    nights: Sequence[Night], tonight: Sequence[Trend], raised: Sequence[Raised]
) -> Iterator[str]:
    """`nights` end with tonight. A rate has recovered once it has made up two thirds of its drop."""
    if len(nights) < 2:
        return
    last, told = nights[-2], {alert.subject for alert, *_ in raised}
    if last.crashed and not nights[-1].crashed:
        yield "The app has recovered: it no longer crashes."
    now = {(trend.point.kind, trend.point.id, trend.point.series): trend for trend in tonight}
    for point in last.points:
        trend = now.get((point.kind, point.id, point.series))
        if point.id in last.strict_failures and point.kind == "check" and trend:
            if point.id not in told:
                yield f"Check {point.id} has recovered: it fails no output tonight."
            told.add(point.id)
    for old, shift in beyond_noise(trends(nights[:-1])):
        kind, name = old.point.kind, old.point.id
        trend = now.get((kind, name, old.point.series))
        if trend and name not in told:
            rate = trend.rates[-1]
            if (rate - shift.before) / (shift.after - shift.before) < 1 / 3:
                told.add(name)
                what = " of its frozen cases" if kind == "frozen" else ""
                yield (
                    f"{subject_words(kind, name)} has recovered: it passes {rate:.0%}{what} "
                    f"tonight, after {old.rates[-1]:.0%} on {last.date}."
                )
