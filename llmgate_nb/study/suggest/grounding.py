"""Candidates that limit what an output adds to its passages and its input."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from ... import checks
from ...checks.grounding import absent_pieces, source_text, stem, text_to_ground
from ...common import progress
from ...common.secrets import find_secrets
from ...statistics.scores import Mask
from .bounds import WHOLE, limits
from .measurements import Candidate, Measurements, OutputPart, among

_UNITS = ("numbers", "urls", "names", "quotations", "words")
_UNITS_WITH_HABITS = ("words", "names", "urls")
_LIMITS = [*range(30), *range(30, 100, 5), *(n for n in WHOLE if n >= 100)]
_MOST_IGNORED = 60

_Pieces = list[list[str]] | None  # Of one case: for each value at a place, what was found in it.


class _Sought(NamedTuple):
    place: OutputPart
    unit: str


def grounding(
    measured: Measurements, numbers: Sequence[OutputPart], texts: Sequence[OutputPart], good: Mask
) -> Iterator[Candidate]:
    """`numbers` and `texts` are the places that hold them."""
    wanted = [_Sought(place, "numbers") for place in numbers]
    wanted += [_Sought(place, unit) for place in texts for unit in _UNITS]
    found = measured.once(("absent", *wanted), partial(_find_absent, measured, wanted))
    for sought, absent in found.items():
        place, unit = sought
        ignored = absent.habits(good, measured.secrets) if unit in _UNITS_WITH_HABITS else {}
        keys: dict[str, Any] = {**place.keys(f"grounded-{unit}"), "unit": unit}
        parting = measured.once((sought, frozenset(ignored)), partial(absent.limits, ignored))
        for most, fails, rivals in parting:
            check = checks.Grounded(**keys, max=most, ignore=sorted(ignored.values()))
            noun = "URLs" if unit == "urls" else unit
            how = f"at most {most} different" if most else "no"
            says = (
                f"{place.subject} has {how} {noun} that are in neither the passages nor the input."
            )
            yield Candidate(check, says, fails, rivals, exact=True)


class _Absent:
    """For each case, the pieces at one place that its sources lack. `key` tells two pieces apart."""

    def __init__(self, found: Sequence[_Pieces], key: Callable[[str], str]) -> None:
        self._key = key
        self._keys = [row and [list(map(key, pieces)) for pieces in row] for row in found]
        self._piece_sets = list(map(_distinct, found))
        self._key_sets = list(map(_distinct, self._keys))

    def limits(self, ignored: Container[str]) -> list[tuple[Any, Mask, int]]:
        is_ignored = ignored.__contains__
        counts = [
            [len(keys) - sum(map(is_ignored, keys)) for keys in row] if row else None
            for row in self._keys
        ]
        return limits(counts, "max", _LIMITS)

    def habits(self, good: Mask, secrets: set[str]) -> dict[str, str]:
        """By key, the commonest spelling of each piece that a tenth of the good outputs add.

        That is the app's own wording, which a check should ignore.
        """
        outputs = Counter(chain.from_iterable(among(self._key_sets, good)))
        least = max(5, sum(map(bool, among(self._keys, good))) / 10)
        usual = sorted((k for k in outputs if outputs[k] >= least), key=lambda k: (-outputs[k], k))
        kept = set(usual[:_MOST_IGNORED])
        if not kept:
            return {}
        spellings: Counter[str] = Counter()
        for piece, times in Counter(chain.from_iterable(among(self._piece_sets, good))).items():
            if self._key(piece) in kept:
                spellings[piece if "/" in piece else piece.lower()] += times
        commonest = {
            self._key(piece): piece
            for piece in sorted(spellings, key=lambda piece: (spellings[piece], piece))
            if self._key(piece) in kept and not any(find_secrets(piece))
        }
        hidden = "\n".join(secrets)
        return {key: piece for key, piece in commonest.items() if piece.casefold() not in hidden}


def _distinct(row: _Pieces) -> tuple[str, ...]:
    return tuple(set(chain.from_iterable(row or ())))


def _find_absent(measured: Measurements, wanted: Sequence[_Sought]) -> dict[_Sought, _Absent]:
    """It goes case by case, so that each source is taken apart only once."""
    sources = measured.measure("source", OutputPart(), source_text)
    texts = {
        sought: measured.measure(sought.unit, sought.place, partial(text_to_ground, sought.unit))
        for sought in wanted
    }
    found: dict[_Sought, list[_Pieces]] = {sought: [] for sought in wanted}
    for number, source in enumerate(sources):
        progress.report()
        for sought, pieces in found.items():
            row = texts[sought][number]
            if source and row:
                pieces.append([absent_pieces(sought.unit, text, source[0]) for text in row])
            else:
                pieces.append(None)
    return {
        sought: _Absent(pieces, stem if sought.unit == "words" else str.casefold)
        for sought, pieces in found.items()
    }
