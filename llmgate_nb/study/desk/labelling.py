"""Labelling by hand: which case comes next, which answers it offers, and storing the label."""

from collections import Counter
from typing import Any

import numpy as np

from ...checks.text import OneOf
from ...common.errors import LlmgateError
from ...common.jsontext import NotJson, as_text, fingerprint, parse
from .. import labels
from ..suggest.schema import MOST_CLASSES
from .desk import Desk
from .sheet import Mask


def record(
    desk: Desk, index: int, label: str, *, drawn: str, note: str = "", answer: str = ""
) -> labels.Label:
    """On disk when this returns. `answer` is kept if it differs from the case's `expected`."""
    case, expected = desk.cases[index], None
    if answer and answer != as_text(case.expected):
        is_text = case.expected is None or isinstance(case.expected, str)
        try:
            expected = answers(desk).get(answer, answer if is_text else parse(answer))
        except NotJson as error:
            raise LlmgateError(
                f"The right answer must be JSON, as the present one is: {error}"
            ) from None
    new = labels.new_label(
        case, label=label, expected=expected, note=note, source="person", drawn=drawn
    )
    labels.append(desk.study._labels, new)
    desk.refresh()
    return new


def undo(desk: Desk, label: labels.Label) -> None:
    labels.append(desk.study._labels, labels.withdrawal(label))
    desk.refresh()


def by_person(desk: Desk) -> Mask:
    return desk.mask(name for name, label in desk.labels.items() if label.source == "person")


def shuffled(desk: Desk) -> list[int]:
    """A random order that a restart does not change."""
    return sorted(range(len(desk.cases)), key=lambda n: fingerprint(str(desk.cases[n].id)))


def waiting(desk: Desk, order: list[int], *, informative: bool) -> list[int]:
    """Cases that no person has labelled here. Those with no label at all come first."""
    done, cases = by_person(desk).tolist(), desk.cases
    doubt = _doubt(desk) if informative else [0.0] * len(cases)
    rest = (n for n in order if not done[n] and cases[n].output is not None)
    return sorted(rest, key=lambda n: (cases[n].label is not None, -doubt[n]))


def _doubt(desk: Desk) -> list[float]:
    """Highest where repeats or judges split evenly; then where they fail, since bad cases are rare."""
    shares = np.array([sheet.ruling.share for sheet in desk.sheets.values()]).reshape(
        -1, len(desk.cases)
    )
    judges = (~np.isnan(shares)).sum(axis=0)
    passing = np.nansum(shares, axis=0) / np.maximum(judges, 1)
    doubt: list[float] = ((judges > 0) * (1 - passing) * (passing + 0.01)).tolist()
    return doubt


def answers(desk: Desk) -> dict[str, Any]:
    """By their text, the values that `expected` can take; none if it is no enum."""
    given = [case.expected for case in desk.cases if case.expected not in (None, "")]
    seen = Counter(map(as_text, given))
    known = given if len(seen) <= min(MOST_CLASSES, len(given) / 2) else []
    if known or not given:
        for check in desk.ticked():
            listed = (
                check.value if isinstance(check, OneOf) and isinstance(check.value, list) else []
            )
            if not check.negate and (not seen or seen.keys() & map(as_text, listed)):
                known = [*known, *listed]
    return dict(sorted({as_text(value): value for value in known}.items()))
