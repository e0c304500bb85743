"""Candidates from phrases that mark bad outputs, or that bad ones lack."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import chain, compress, count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ... import checks
from ...checks.view import View
from ...common.language import caseless, pattern, words
from ...common.secrets import mask
from ...statistics.scores import Mask
from .measurements import Candidate, Measurements, OutputPart

_LONGEST = 3
_SHORTLIST = 40
_READ = 4000  # Characters of each output that phrases are taken from.


class _Table(NamedTuple):
    phrases: list[str]
    lengths: NDArray[np.intp]
    present: Any  # Sparse: a row for each phrase, a column for each case.


class _Searched(NamedTuple):
    """Every text that a check looks in. A case fails if one of its texts does."""

    texts: list[str]
    owners: NDArray[np.intp]  # The case of each text.
    unreadable: Mask


def phrases(
    measured: Measurements, place: OutputPart, good: Mask, bad: Mask
) -> Iterator[Candidate]:
    table = measured.once(("phrases", place), lambda: _table(measured, place))
    if not table.phrases:
        return
    in_good, in_bad = (table.present @ side.astype(int) for side in (good, bad))
    rivals = int((in_good + in_bad >= 3).sum())
    for negate, caught, failed in (
        (True, in_bad, in_good),
        (False, bad.sum() - in_bad, good.sum() - in_good),
    ):
        worth_trying = (caught >= 3) & (failed <= good.sum() / 10)
        merit = np.where(worth_trying, caught / np.sqrt(caught + 4 * failed + 1), 0)
        # Of phrases that mark the same outputs, the longest reads best and is least often innocent.
        for index in np.lexsort((-table.lengths, -merit))[:_SHORTLIST]:
            phrase = table.phrases[index]
            if merit[index] > 0 and not measured.holds_secret(phrase):
                make = partial(_candidate, measured, place, phrase, negate=negate)
                yield measured.once(("phrase", place, phrase, negate), make)._replace(rivals=rivals)


def _candidate(
    measured: Measurements, place: OutputPart, phrase: str, *, negate: bool
) -> Candidate:
    """Hundreds of phrases are tried, so the texts are read and folded once for all of them."""
    kind = checks.ContainsAny if negate else checks.ContainsAll
    keys = place.keys("forbidden-phrases" if negate else "required-phrases")
    check = kind(**keys, value=[phrase], ignore_case=True, negate=negate)
    texts, owners, unreadable = measured.once(
        ("searched", place, negate), partial(_searched, measured, check)
    )
    needle = caseless(phrase)
    has_it = np.array([needle in text for text in texts], dtype=bool)
    fails = unreadable.copy()
    fails[owners[has_it == negate]] = True
    which = "none of the phrases that mark bad" if negate else "the phrases of good"
    return Candidate(check, f"{place.subject} has {which} outputs.", fails, exact=True)


def _searched(measured: Measurements, check: checks.Check) -> _Searched:
    def texts_of(view: View) -> list[str]:
        # A negated search also looks behind JSON's escapes.
        behind = view.decoded() if check.negate and "\\" in view.read() else []
        return list(map(caseless, [view.read(), *behind]))

    rows = measured.read_for(check, texts_of)
    by_case = [list(chain.from_iterable(row or ())) for row in rows]
    return _Searched(
        texts=list(chain.from_iterable(by_case)),
        owners=np.repeat(np.arange(len(rows)), list(map(len, by_case))),
        unreadable=np.array([row is None for row in rows]),
    )


def _table(measured: Measurements, place: OutputPart) -> _Table:
    texts = ["\n".join(row or ()) for row in measured.measure("prose", place, View.prose)]
    number: defaultdict[str, int] = defaultdict(count().__next__)
    by_case = [list(map(number.__getitem__, _phrases(text))) for text in texts]
    rows = np.fromiter(chain.from_iterable(by_case), dtype=int)
    common = sorted(compress(number, (np.bincount(rows) >= 3).tolist()))
    if not common:
        return _Table([], np.array([], dtype=int), None)
    columns = np.repeat(np.arange(len(texts)), list(map(len, by_case)))
    present = csr_array((np.ones_like(rows), (rows, columns)), shape=(len(number), len(texts)))
    lengths = np.array(list(map(len, common)))
    return _Table(common, lengths, present[np.array([number[phrase] for phrase in common])])


def _phrases(text: str) -> set[str]:
    """Letters alone, so that no number, key or address gets into a gate file."""
    found: list[str] = []
    for run in pattern(r"\p{L}[\p{L}\p{M}\u200c\u200d'’ ]*+").findall(
        mask(text[:_READ]).casefold()
    ):
        spaced = run.isascii() or not pattern(r"[\p{Han}\p{Hiragana}\p{Katakana}]").search(run)
        parts, glue = (run.split(), " ") if spaced else (words(run), "")
        shortest, longest = (1, _LONGEST) if spaced else (2, 2 * _LONGEST - 1)
        shifted = [parts[start:] for start in range(min(longest, len(parts)))]
        for size in range(shortest, len(shifted) + 1):
            found += map(glue.join, zip(*shifted[:size], strict=False))
    return {phrase for phrase in found if len(phrase) > 3 or not phrase.isascii()}
