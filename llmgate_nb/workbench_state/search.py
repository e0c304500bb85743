"""Search all the text of the cases, with what people, judges and checks have said of them."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..cases.case import to_row
from ..cases.conversation import trace_as_text
from ..cases.traffic import TRACE
from ..common.jsontext import as_text
from ..common.search import Query, folded, unescaped_strings
from ..statistics.scores import Mask
from .check_runner import CheckResults
from .state import WorkbenchState

_BEFORE, _AFTER = 25, 90  # Characters around a match.


class Hit(NamedTuple):
    """Where a case matches, with the text around the match."""

    place: str
    text: str


class Search:
    def __init__(self, state: WorkbenchState) -> None:
        self._state = state
        self._said: tuple[object, list[str]] = None, []

    @cached_property
    def _own_texts(self) -> list[str]:
        return [_joined(self._own(n)) for n in range(len(self._state.cases))]

    def prepare(self) -> None:
        """So that the first search need not wait."""
        self._own_texts  # noqa: B018

    def matching(self, query: Query, results: Mapping[str, CheckResults]) -> Mask:
        state = self._state
        checked = [id(found) for found in results.values()]
        key = state.labels, state.tags, state.tables, state.runner, checked
        if self._said[0] != key:
            self._said = key, [_joined(self._said_of(n, results)) for n in range(len(state.cases))]
        return np.array(list(map(query.is_in, self._own_texts, self._said[1])))

    def first_hit(
        self, index: int, query: Query, results: Mapping[str, CheckResults]
    ) -> Hit | None:
        """The list shows the id anyway, so it comes last."""
        places = [*self._own(index), *self._said_of(index, results)]
        for place, text in sorted(places, key=lambda hit: hit.place == "id"):
            for start, end in query.spans(text)[:1]:
                cut = "…" if start > _BEFORE else ""
                return Hit(place, cut + text[max(start - _BEFORE, 0) : end + _AFTER])
        return None

    def _own(self, index: int) -> Iterator[Hit]:
        case = self._state.folder.loaded[index]
        for column, cell in to_row(case).items():
            if column != "label" and cell is not None:
                yield Hit(column, _searchable(cell))
        if case.traffic:
            # Not the system prompt, whose words every case would have.
            yield Hit(TRACE, trace_as_text(case.traffic[TRACE], with_prompts=False))

    def _said_of(self, index: int, results: Mapping[str, CheckResults]) -> Iterator[Hit]:
        state = self._state
        case = state.cases[index]
        if state.corrected[index]:
            yield Hit("corrected answer", _searchable(case.expected))
        if label := state.labels.get(case.id):
            yield Hit("note", label.note)
        for tag in state.tags.get(case.id, ()):
            yield Hit("tag", tag)
        for name, table in state.tables.items():
            for judgement in table.row(index).judgements.values():
                yield Hit(f"judge {name}", judgement.reason)
        for name, found in results.items():
            if miss := found.misses.get(index):
                yield Hit(f"check {name}", miss.reason)


def _joined(texts: Iterator[Hit]) -> str:
    return "\n".join(folded(text) for _, text in texts)


def _searchable(cell: Any) -> str:
    text = as_text(cell)
    return "\n".join([*unescaped_strings(text), text])
