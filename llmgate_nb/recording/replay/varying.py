"""Name what varies between two runs of the app, as patterns for the recipe."""

import calendar
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime

from ...checks.json_differences import Place
from ...common.jsontext import as_text
from .matching import IGNORED, Ignoring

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
    r"tmp\w{8}",  # The name of one of Python's temporary files.
    r"\w*\d\w*",
)
_VARYING = re.compile(rf"(?<![^\W_])(?:{'|'.join(f'({kind})' for kind in _KINDS)})(?![^\W_])")
# Words around it, so that the pattern does not also hide a date or a number that matters.
_LEAD = r"(?:\A\W*|[^\W\d]+\W{{1,5}}){{1,{}}}\Z"
_TRAIL = re.compile(r"(?:\W{1,5}[^\W\d]+\b){1,2}")


def patterns_for(found: Sequence[Place], whole: object) -> list[str]:
    """Patterns that hide these differences and nothing else in `whole`. Empty if there are none."""
    for words in (2, 5):
        each = [_patterns(difference, words) for difference in found]
        wanted = Counter(pattern for patterns in each for pattern in patterns)
        if all(each) and all(_uses(pattern, whole) <= n for pattern, n in wanted.items()):
            return list(wanted)
    return []


def _uses(pattern: str, whole: object) -> int:
    return as_text(Ignoring([pattern]).masked(whole)).count(IGNORED) - as_text(whole).count(IGNORED)


def is_shuffled(found: Iterable[Place]) -> bool:
    was, now = (
        sorted(word for value in side for word in re.findall(r"\w+", str(value)))
        for side in zip(*((each.expected, each.found) for each in found), strict=True)
    )
    return was == now


def _patterns(difference: Place, words: int) -> list[str]:
    values = (difference.expected, difference.found)
    if difference.name == "base64":  # A pattern would hide some unknown part of the bytes.
        return []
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
            patterns.append(_in_context(old, kind, difference, words))
    return patterns


def _in_context(match: re.Match[str], kind: str, difference: Place, words: int = 2) -> str:
    if match[0] == match.string and difference.key:
        quote = '"' if isinstance(difference.expected, str) else ""
        return f'"{_literal(difference.key)}": {quote}{kind}{quote}'
    before, after = match.string[: match.start()], match.string[match.end() :]
    if not before:
        trail = _TRAIL.match(after)
        return f"^{kind}{_literal(trail[0]) if trail else ''}{'' if after else '$'}"
    lead = re.search(_LEAD.format(words), before[-200:])
    return _literal(lead[0] if lead else before[-12:]) + kind


def _literal(text: str) -> str:
    """Unlike re.escape, this leaves spaces and hyphens readable."""
    escaped = re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)
    return escaped.replace("\n", r"\n").replace("\r", r"\r").replace("\t", r"\t")


def todays_dates(text: str) -> Iterator[tuple[str, str]]:
    """Each spelling of today's date in the text, with a pattern for it."""
    spellings = [s for day in {datetime.now(UTC).date(), date.today()} for s in _spellings(day)]
    if any(spelling in text for spelling in spellings):
        for match in _VARYING.finditer(text):
            if today := next((s for s in spellings if s in match[0]), None):
                kind = _KINDS[int(match.lastindex or 0) - 1]
                yield today, _in_context(match, kind, Place((), text, text))


def _spellings(day: date) -> Iterator[str]:
    yield day.isoformat()
    for d, m in ((day.day, day.month), (f"{day.day:02}", f"{day.month:02}")):
        yield from (f"{m}/{d}/{day.year}", f"{d}/{m}/{day.year}", f"{d}.{m}.{day.year}")
        for month in (calendar.month_name[day.month], calendar.month_abbr[day.month]):
            yield from (f"{month} {d}, {day.year}", f"{month} {d} {day.year}")
            yield f"{d} {month} {day.year}"
