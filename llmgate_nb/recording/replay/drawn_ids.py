"""The ids that an app draws on a case. They are new in each run, and must not make it differ.

One that a request holds is stored, and a replay draws it again. One that only the output holds,
as a framework's messages do, gets a number in its place.
"""

import re
from collections.abc import Callable, Container, Iterable
from datetime import datetime
from functools import cache
from uuid import UUID

from ..worker.messages import Drawn

_UUID = re.compile(r"(?i)[0-9a-f]{8}(-?)[0-9a-f]{4}\1[47][0-9a-f]{3}\1[0-9a-f]{4}\1[0-9a-f]{12}")
# OpenTelemetry's name for a span, which pydantic-ai keeps in a run's result.
_TRACE = re.compile(r"\b00-([0-9a-f]{32})-[0-9a-f]{16}-0[0-3]\b")
_NO_TRACE = f"00-{1:032}-{1:016}-01"


def with_numbered_ids(
    output: str, drawn: Container[str], began: datetime, stored: Callable[[], str]
) -> str:
    """`stored` gives the rest of what is stored of the case. An id that stands there stays."""
    output = _TRACE.sub(lambda found: found[0] if found[1] in stored() else _NO_TRACE, output)
    if not _UUID.search(output):
        return output
    numbers: dict[str, int] = {}
    elsewhere = cache(lambda: stored().lower().replace("-", ""))

    def numbered(found: re.Match[str]) -> str:
        digits = found[0].lower().replace("-", "")
        # Version 7 is drawn in many ways, but starts with its time in milliseconds.
        is_new = digits[12] == "7" and int(digits[:12], 16) >= int(began.timestamp()) * 1000
        if not (is_new or digits in drawn) or digits in elsewhere():
            return found[0]
        number = UUID(int=numbers.setdefault(digits, len(numbers) + 1), version=4)
        return str(number) if found[1] else number.hex

    return _UUID.sub(numbered, output)


def ids_to_store(drawn: Iterable[Drawn], written: str) -> dict[str, str]:
    """By place, those that stand in what the app has `written`: whole, or their start or end."""
    text = written.lower()
    short = set(re.findall(r"(?<![^\W_])[0-9a-f]{4,5}(?![^\W_])", text))

    def stands(each: Drawn) -> bool:
        digits = each.digits
        if not each.is_apps:  # Libraries draw so many that a few digits would match by chance.
            return digits[:8] in text or digits[-12:] in text
        ends = (digits[:6], digits[-6:], str(int(digits, 16))[:6])
        return any(end in text for end in ends) or any(map(digits.startswith, short))

    return {each.place: each.digits for each in sorted(filter(stands, drawn), key=str)}
