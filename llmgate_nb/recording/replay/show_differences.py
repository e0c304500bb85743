"""Show how a request or a row differs from the stored one."""

from collections.abc import Sequence
from os.path import commonprefix

from msgspec import UNSET

from ...checks.json_differences import Place, differences
from ...common.jsontext import as_text, clip, encode
from ...common.secrets import mask
from .calls import Call, Request
from .matching import Ignoring

_MOST_PLACES = 4
_CONTEXT = 50  # Characters on each side of a difference.
_WIDTH = 300


def from_nearest(request: Request, stored: Sequence[Call], ignoring: Ignoring) -> list[Place]:
    """How the request differs from the stored one that is most like it. Empty if there is none."""
    now = ignoring.counted(request)
    each = (
        list(differences(ignoring.counted(call.request), now, exact=True))
        for call in stored
        if call.request.service == request.service
        if not request.is_function or call.request.path == request.path
    )
    return list(map(_within_body, min(each, key=_distance, default=[])))


def _within_body(place: Place) -> Place:
    return place._replace(steps=place.steps[1:]) if place.name.startswith("json.") else place


def _distance(found: list[Place]) -> tuple[bool, int, int]:
    changed = sum(len(text) for each in found for text in _excerpts(each, width=1 << 30))
    return any(each.name == "path" for each in found), len(found), changed


def shown(found: Sequence[Place], labels: tuple[str, str] = ("stored", "now")) -> list[str]:
    lines, width = [], max(map(len, labels)) + 1
    for difference in found[:_MOST_PLACES]:
        lines.append(difference.name)
        for label, text in zip(labels, _excerpts(difference), strict=True):
            lines.append(f"  {label + ':':<{width}} {text}")
    if len(found) > _MOST_PLACES:
        lines.append(f"and {len(found) - _MOST_PLACES:,} more differences")
    return lines


def _excerpts(difference: Place, width: int = _WIDTH) -> list[str]:
    """Secrets are masked before the cut, which could leave a part of one that is not recognised."""
    values = (difference.expected, difference.found)
    if not all(isinstance(value, str) for value in values):
        return [
            "(absent)" if value is UNSET else clip(mask(encode(value).decode()), width)
            for value in values
        ]
    texts = [mask(as_text(value)) for value in values]
    start = len(commonprefix(texts))  # noqa: RUF071
    end = len(commonprefix([text[start:][::-1] for text in texts]))  # noqa: RUF071
    before, after = max(start - _CONTEXT, 0), max(end - _CONTEXT, 0)
    opening, closing = "…" if before else "", "…" if after else ""
    return [f"{opening}{clip(text[before : len(text) - after], width)}{closing}" for text in texts]
