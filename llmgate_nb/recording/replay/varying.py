"""Name what varies between two runs of the app, as patterns for the recipe."""

import calendar
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime

from ...common.jsontext import as_text
from .differences import Difference

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*"
# The first that fits is suggested, so the more exact ones come first.
_KINDS = (
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    r"\d{4}-\d\d-\d\d[T ][\d:.]+(?:Z|[+-][\d:]+)?",
    r"\d{4}-\d\d-\d\d",
    rf"(?:{_WEEKDAY},? )?{_MONTH} \d\d?\w*,? \d{{4}}",
    rf"(?:{_WEEKDAY},? )?\d\d? {_MONTH},? \d{{4}}",
    rf"{_MONTH} \d{{4}}",
    r"\d+[./]\d\d?[./]\d+",
    r"\d\d?:\d\d(?::[\d.]+)?(?: [AP]M)?",
    r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day",
    r"\d+(?:\.\d+)?(?:e-\d+)?",
    r"[0-9a-f]{6,}",
    r"\w*\d\w*",
)
_VARYING = re.compile(rf"(?<![^\W_])(?:{'|'.join(f'({kind})' for kind in _KINDS)})(?![^\W_])")
# Up to two words in front, so that the pattern does not also hide a date that matters.
_LEAD = re.compile(r"(?:[^\W\d]+[^\w\n]{1,5}){1,2}\Z")


def patterns_for(found: Iterable[Difference]) -> list[str]:
    """Empty unless they would hide every difference."""
    patterns: list[str] = []
    for difference in found:
        if not (own := _patterns(difference)):
            return []
        patterns += own
    return list(dict.fromkeys(patterns))


def is_shuffled(found: Iterable[Difference]) -> bool:
    was, now = (
        sorted(word for value in side for word in re.findall(r"\w+", str(value)))
        for side in zip(*((each.was, each.now) for each in found), strict=True)
    )
    return was == now


def _patterns(difference: Difference) -> list[str]:
    values = (difference.was, difference.now)
    if not all(isinstance(value, str | int | float) for value in values):
        return []
    was, now = map(as_text, values)
    if _VARYING.split(was)[:: len(_KINDS) + 1] != _VARYING.split(now)[:: len(_KINDS) + 1]:
        return []
    patterns = []
    for old, new in zip(_VARYING.finditer(was), _VARYING.finditer(now), strict=True):
        if old[0] != new[0]:
            kinds = (k for k in _KINDS if re.fullmatch(k, old[0]) and re.fullmatch(k, new[0]))
            if not (kind := next(kinds, None)):
                return []
            patterns.append(_in_context(old, kind, difference))
    return patterns


def _in_context(match: re.Match[str], kind: str, difference: Difference) -> str:
    if match[0] == match.string and difference.key:
        quote = '"' if isinstance(difference.was, str) else ""
        return f'"{_literal(difference.key)}": {quote}{kind}{quote}'
    lead = _LEAD.search(match.string[: match.start()][-60:])
    return _literal(lead[0] if lead else "") + kind


def _literal(text: str) -> str:
    """Unlike re.escape, this leaves spaces and hyphens readable."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)


def todays_dates(text: str) -> Iterator[tuple[str, str]]:
    """Each spelling of today's date in the text, with a pattern for it."""
    spellings = [s for day in {datetime.now(UTC).date(), date.today()} for s in _spellings(day)]
    if any(spelling in text for spelling in spellings):
        for match in _VARYING.finditer(text):
            if today := next((s for s in spellings if s in match[0]), None):
                kind = _KINDS[int(match.lastindex or 0) - 1]
                yield today, _in_context(match, kind, Difference("", "", text, text))


def _spellings(day: date) -> Iterator[str]:
    yield day.isoformat()
    for d, m in ((day.day, day.month), (f"{day.day:02}", f"{day.month:02}")):
        yield from (f"{m}/{d}/{day.year}", f"{d}/{m}/{day.year}", f"{d}.{m}.{day.year}")
        for month in (calendar.month_name[day.month], calendar.month_abbr[day.month]):
            yield from (f"{month} {d}, {day.year}", f"{month} {d} {day.year}")
            yield f"{d} {month} {day.year}"
