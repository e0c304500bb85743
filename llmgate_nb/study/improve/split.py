"""Which labelled cases teach the search, which choose among its versions, and which test it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ...common.errors import LlmgateError
from ...statistics.target import Marked
from ...statistics.tuning import shuffled_clusters

# Of each ten clusters, four test. Any run of the first few is mixed, for small studies.
_TURNS = ("test", "teach", "choose", "test", "teach", "choose", "test", "teach", "test", "teach")
_ORDER = ("test", "choose", "teach")
# Of each label. Each case here costs a call for every version that is put to it.
_MOST_TO_CHOOSE = 30
_MOST_TO_TEST = 100


class Split(NamedTuple):
    teach: list[Marked]
    choose: list[Marked]
    test: list[Marked]


def split(marked: Sequence[Marked], taught: Collection[str], seed: int) -> Split:
    """A cluster stays whole. `taught` are the clusters that the judge has learnt from before."""
    part_of = dict.fromkeys(taught, "teach")
    for kind in _unseen_clusters(marked, taught, seed):
        # Sorted, so that a cluster keeps its part when labels are added, unless it is at an edge.
        turns = sorted((_TURNS[n % len(_TURNS)] for n in range(len(kind))), key=_ORDER.index)
        part_of |= dict(zip(kind, turns, strict=True))
    place = {cluster: number for number, cluster in enumerate(part_of)}
    ordered = sorted(marked, key=lambda m: (place[m.cluster], m.case.id))

    def part(name: str, most: int | None) -> list[Marked]:
        members = [m for m in ordered if part_of[m.cluster] == name]
        good, bad = ([m for m in members if m.bad == side][:most] for side in (False, True))
        if not good or not bad:
            raise LlmgateError(
                "there are too few labelled inputs to hold some out; label more cases, good and bad"
            )
        return good + bad

    return Split(part("teach", None), part("choose", _MOST_TO_CHOOSE), part("test", _MOST_TO_TEST))


def _unseen_clusters(
    marked: Sequence[Marked], taught: Collection[str], seed: int
) -> list[list[str]]:
    try:
        return shuffled_clusters([m for m in marked if m.cluster not in taught], seed)
    except LlmgateError as error:
        if not taught:
            raise
        raise LlmgateError(f"beside those that the judge has learnt from, {error}") from None
