"""Which changes are beyond noise, whose doing they are, and which of them are over."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from .history import Night, PointKind
from .trend import Seen, Shift, Trend, trends

# The chance of a false alert on a quiet night, by kind and by nights tested. Each is divided among
# the series of its kind. They add up to well under 1%, since real wobble is not quite normal.
_RISK = {
    "judge": {1: 0.0006, 2: 0.0028, 7: 0.0005},
    "frozen": {1: 0.0004, 2: 0.0004, 7: 0.0002},  # For each direction.
    "check": {1: 0.0004, 2: 0.0004, 7: 0.0002},
}
_BLAME = 0.05
TrendCause = Literal["app", "judge", "model or data", "sources", "unknown"]
WORDS: dict[TrendCause, str] = {
    "app": "The app got worse.",
    "judge": "The judge changed.",
    "model or data": "The sources did not change, so the model or the data did; no pull request is to blame.",
    "sources": "The app got worse, and its sources changed in that time.",
    "unknown": "The frozen set cannot tell whether the app or the judge changed.",
}


class Alert(NamedTuple):
    subject: str  # A judge's or a check's id, or "app".
    cause: TrendCause | Literal["crash", "strict"]
    text: str


class Raised(NamedTuple):
    """An alert, with the cases behind it."""

    alert: Alert
    kind: PointKind | None  # What its subject is. None for the app itself.
    cases: list[str]
    earlier: Sequence[Seen] = ()  # The nights that it was tested against.

    def past_of(self, case: str) -> tuple[int, int]:
        """On how many of those nights the case passed, and on how many it was judged."""
        results = [case not in seen.failed for seen in self.earlier if case in seen.judged]
        return sum(results), len(results)


def trend_alerts(trends: Sequence[Trend], nights: Sequence[Night]) -> list[Raised]:
    """`nights` end with tonight."""
    frozen = {trend.point.id: trend for trend in trends if trend.point.kind == "frozen"}
    moved = beyond_noise(trends)
    # A check has no moods, so if one fell, the outputs did change.
    proven = any(trend.point.kind == "check" for trend, _ in moved)
    found: list[Raised] = []
    for trend, shift in sorted(moved, key=lambda pair: pair[0].point.kind == "frozen"):
        kind, name = trend.point.kind, trend.point.id
        cause = _judges_part(shift, nights, frozen.get(name)) if kind == "judge" else None
        if kind == "frozen":
            cause = "judge"
        elif cause is None or (cause == "unknown" and proven):
            cause = _apps_part(shift, nights)
        if kind != "frozen" or (name, cause) not in [raised.alert[:2] for raised in found]:
            alert = Alert(name, cause, f"{_moved(trend, shift)} {WORDS[cause]}")
            found.append(_with_cases(Raised(alert, kind, [], shift.earlier), trend, shift))
    return found


def beyond_noise(trends: Sequence[Trend]) -> list[tuple[Trend, Shift]]:
    """Each with its shortest such shift. Only for a frozen set does a rise count."""
    among, found = Counter(trend.point.kind for trend in trends), []
    for trend in trends:
        kind = trend.point.kind
        for shift in trend.shifts.values():
            counts = shift.lasts and (kind == "frozen" or shift.after < shift.before)
            if counts and shift.p < _RISK[kind][shift.nights] / among[kind]:
                found.append((trend, shift))
                break
    return found


def _with_cases(raised: Raised, trend: Trend, shift: Shift) -> Raised:
    """Those that went the shift's way tonight, but for those that always did. The surest come first."""
    tonight, has_fallen = trend.seen[-1], shift.after < shift.before

    def surprise(case: str) -> float:
        passed, judged = raised.past_of(case)
        if not judged:
            return 0.5
        return passed / judged if has_fallen else 1 - passed / judged

    went = tonight.failed if has_fallen else tonight.judged - tonight.failed
    ranked = sorted((-surprise(case), case) for case in went)
    return raised._replace(cases=[case for rank, case in ranked if rank <= -0.5])


def subject_words(kind: PointKind, name: str) -> str:
    return f"Check {name}" if kind == "check" else f"Judge {name}"


def _moved(trend: Trend, shift: Shift) -> str:
    point = trend.point
    when = {1: "tonight", 2: "over two nights"}.get(
        shift.nights, f"over {shift.nights} nights, a slow change"
    )
    what = " of its frozen cases" if point.kind == "frozen" else ""
    way = "down" if shift.after < shift.before else "up"
    who = subject_words(point.kind, point.id)
    return f"{who} passes {shift.after:.0%}{what} {when}, {way} from {shift.before:.0%}."


def _judges_part(shift: Shift, nights: Sequence[Night], frozen: Trend | None) -> TrendCause | None:
    if nights[-1].source == "committed" and _same_sources(shift, nights):
        return "judge"  # The outputs are the same ones.
    if not frozen or not (anchor := frozen.shifts.get(shift.nights)):
        return "unknown"
    part = (anchor.before - anchor.after) / (shift.before - shift.after)
    if part > 1 / 2 and anchor.p < _BLAME:
        return "judge"
    return "unknown" if part > 1 / 3 else None


def _apps_part(shift: Shift, nights: Sequence[Night]) -> TrendCause:
    if nights[-1].sources is None:
        return "app"
    return "model or data" if _same_sources(shift, nights) else "sources"


def _same_sources(shift: Shift, nights: Sequence[Night]) -> bool:
    """The drop may have begun a night or two before it stood out, so the week before counts too."""
    alike = [night for night in nights if night.source == nights[-1].source and not night.broken]
    return all(nights[-1].has_sources_of(night) for night in alike[-shift.nights - 7 :])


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
