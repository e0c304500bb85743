"""Show how a request or a row differs from the stored one."""

from collections.abc import Iterator, Sequence
from os.path import commonprefix
from typing import Any, NamedTuple

from ...common.jsontext import as_text, clip, encode, same
from ...common.secrets import mask
from .calls import Call, Request
from .matching import Ignoring

_MOST_PLACES = 4
_CONTEXT = 50  # Characters on each side of a difference.
_WIDTH = 300


class _Absent:
    pass


ABSENT = _Absent()


class Difference(NamedTuple):
    place: str  # Such as messages[0].content.
    key: str  # The last key in it.
    was: Any
    now: Any


def differences(was: Any, now: Any, place: str = "", key: str = "") -> Iterator[Difference]:
    if isinstance(was, dict) and isinstance(now, dict):
        for name in was | now:
            inner = f"{place}.{name}".removeprefix(".")
            yield from differences(was.get(name, ABSENT), now.get(name, ABSENT), inner, name)
    elif isinstance(was, list) and isinstance(now, list):
        for index in range(max(len(was), len(now))):
            old, new = (items[index] if index < len(items) else ABSENT for items in (was, now))
            yield from differences(old, new, f"{place}[{index}]")
    elif not same(was, now) or type(was) is not type(now):
        yield Difference(place, key, was, now)


def from_nearest(request: Request, stored: Sequence[Call], ignoring: Ignoring) -> list[Difference]:
    """How the request differs from the stored one that is most like it. Empty if there is none."""
    now = ignoring.counted(request)
    each = (
        list(differences(ignoring.counted(call.request), now))
        for call in stored
        if call.request.service == request.service
        if not request.is_function or call.request.path == request.path
    )
    nearest = min(each, key=_distance, default=[])
    return [found._replace(place=found.place.removeprefix("json.")) for found in nearest]


def _distance(found: list[Difference]) -> tuple[bool, int, int]:
    changed = sum(len(text) for each in found for text in _excerpts(each, width=1 << 30))
    return any(each.place == "path" for each in found), len(found), changed


def shown(found: Sequence[Difference], labels: tuple[str, str] = ("stored", "now")) -> list[str]:
    lines, width = [], max(map(len, labels)) + 1
    for difference in found[:_MOST_PLACES]:
        lines.append(difference.place)
        for label, text in zip(labels, _excerpts(difference), strict=True):
            lines.append(f"  {label + ':':<{width}} {text}")
    if len(found) > _MOST_PLACES:
        lines.append(f"and {len(found) - _MOST_PLACES:,} more differences")
    return lines


def _excerpts(difference: Difference, width: int = _WIDTH) -> list[str]:
    """Secrets are masked before the cut, which could leave a part of one that is not recognised."""
    values = (difference.was, difference.now)
    if not all(isinstance(value, str) for value in values):
        return [
            "(absent)" if value is ABSENT else clip(mask(encode(value).decode()), width)
            for value in values
        ]
    texts = [mask(as_text(value)) for value in values]
    start = len(commonprefix(texts))  # noqa: RUF071
    end = len(commonprefix([text[start:][::-1] for text in texts]))  # noqa: RUF071
    before, after = max(start - _CONTEXT, 0), max(end - _CONTEXT, 0)
    opening, closing = "…" if before else "", "…" if after else ""
    return [f"{opening}{clip(text[before : len(text) - after], width)}{closing}" for text in texts]
