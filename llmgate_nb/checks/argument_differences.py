"""How a call's arguments differ from those expected."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import UNSET

from ..common.jsontext import same, show
from .paths import Steps, path_of


class Difference(NamedTuple):
    """`found` or `wanted` is UNSET where that side lacks the argument."""

    steps: Steps
    found: Any
    wanted: Any

    def words(self) -> str:
        path = path_of(self.steps).removeprefix("$").removeprefix(".")
        name = f"`{path}`" if path else "the arguments"
        if self.found is UNSET:
            return f"without {name}, which must be {show(self.wanted, 60)}"
        if self.wanted is UNSET:
            return f"with {name} = {show(self.found, 60)}, which is not expected"
        return f"with {name} = {show(self.found, 60)}, not {show(self.wanted, 60)}"


def differences(found: Any, wanted: Any, partial: bool, steps: Steps = ()) -> Iterator[Difference]:
    """With `partial`, an object at any depth may have more keys. A list may not have more items."""
    if isinstance(found, dict) and isinstance(wanted, dict):
        for key in wanted if partial else wanted | found:
            pair = found.get(key, UNSET), wanted.get(key, UNSET)
            yield from differences(*pair, partial, (*steps, key))
    elif isinstance(found, list) and isinstance(wanted, list):
        for n in range(max(len(found), len(wanted))):
            pair = _item(found, n), _item(wanted, n)
            yield from differences(*pair, partial, (*steps, n))
    elif not same(found, wanted):
        yield Difference(steps, found, wanted)


def _item(items: list[Any], position: int) -> Any:
    return items[position] if position < len(items) else UNSET
