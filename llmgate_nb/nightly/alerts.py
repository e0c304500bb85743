"""Which changes are beyond noise, and whose doing they are."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from .history import Night
from .trend import Shift, Trend

# Shares of the 1% of quiet nights that may have a false alert, by kind and by nights tested.
# Each is divided among the series of its kind.
_RISK = {
    "judge": {1: 0.0015, 2: 0.0035, 7: 0.001},
    "frozen": {1: 0.0004, 2: 0.0004, 7: 0.0002},  # For each direction.
    "check": {1: 0.0004, 2: 0.0004, 7: 0.0002},
}
_BLAME = 0.05
Cause = Literal["app", "judge", "model or data", "sources", "unknown"]
WORDS: dict[Cause, str] = {
    "app": "The app got worse.",
    "judge": "The judge changed.",
    "model or data": "The sources did not change, so the model or the data did; no pull request is to blame.",
    "sources": "The app got worse, and its sources changed in that time.",
    "unknown": "The frozen set cannot tell whether the app or the judge changed.",
}


class Alert(NamedTuple):
    subject: str  # A judge's or a check's id.
    cause: Cause
    text: str


def alerts(trends: Sequence[Trend], nights: Sequence[Night]) -> list[Alert]:
    """`nights` end with tonight."""
    among = Counter(trend.point.kind for trend in trends)
    frozen = {trend.point.id: trend for trend in trends if trend.point.kind == "frozen"}
    moved = [
        (trend, shift) for trend in trends if (shift := _beyond(trend, among[trend.point.kind]))
    ]
    # A check has no moods, so if one fell, the outputs did change.
    proven = any(trend.point.kind == "check" for trend, _ in moved)
    found: list[Alert] = []
    for trend, shift in sorted(moved, key=lambda pair: pair[0].point.kind == "frozen"):
        kind, name = trend.point.kind, trend.point.id
        cause = _judges_part(shift, nights, frozen.get(name)) if kind == "judge" else None
        if kind == "frozen":
            cause = "judge"
        elif cause is None or (cause == "unknown" and proven):
            cause = _apps_part(shift, nights)
        if kind != "frozen" or (name, cause) not in [alert[:2] for alert in found]:
            found.append(Alert(name, cause, f"{_moved(trend, shift)} {WORDS[cause]}"))
    return found


def _beyond(trend: Trend, among: int) -> Shift | None:
    """The shortest shift that is beyond noise. Only for a frozen set does a rise count."""
    kind = trend.point.kind
    shifts = (s for s in trend.shifts.values() if kind == "frozen" or s.after < s.before)
    return next((s for s in shifts if s.p < _RISK[kind][s.nights] / among), None)


def _moved(trend: Trend, shift: Shift) -> str:
    point = trend.point
    who = f"Check {point.id}" if point.kind == "check" else f"Judge {point.id}"
    when = {1: "tonight", 2: "over two nights"}.get(
        shift.nights, f"over {shift.nights} nights, a slow change"
    )
    what = " of its frozen cases" if point.kind == "frozen" else ""
    way = "down" if shift.after < shift.before else "up"
    return f"{who} passes {shift.after:.0%}{what} {when}, {way} from {shift.before:.0%}."


def _judges_part(shift: Shift, nights: Sequence[Night], frozen: Trend | None) -> Cause | None:
    if nights[-1].source == "committed" and _same_sources(shift, nights):
        return "judge"  # The outputs are the same ones.
    if not frozen or not (anchor := frozen.shifts.get(shift.nights)):
        return "unknown"
    part = (anchor.before - anchor.after) / (shift.before - shift.after)
    if part > 1 / 2 and anchor.p < _BLAME:
        return "judge"
    return "unknown" if part > 1 / 3 else None


def _apps_part(shift: Shift, nights: Sequence[Night]) -> Cause:
    if nights[-1].sources is None:
        return "app"
    return "model or data" if _same_sources(shift, nights) else "sources"


def _same_sources(shift: Shift, nights: Sequence[Night]) -> bool:
    """The drop may have begun a night or two before it stood out, so the week before counts too."""
    alike = [night for night in nights if night.source == nights[-1].source and not night.broken]
    recent = {night.sources for night in alike[-shift.nights - 7 :]}
    return len(recent) == 1 and None not in recent
