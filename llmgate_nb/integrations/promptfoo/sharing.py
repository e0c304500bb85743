"""Fold the assertions of many tests into a few checks, so that a reviewer can read the gate."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...common.jsontext import Row, encode

MAX_INLINE = 3  # With more different values than this, each goes into its case.
_MAX_IDS = 8
_MAX_NAME = 60
_COLUMN = "checks"


@dataclass(slots=True)
class Group:
    id: str
    keys: dict[str, Any]
    rows: list[Row]
    column: str | None = None  # Where each row holds its value, if `keys` does not.


class Pool:
    """Gathers assertions. Those of one name that differ only in `value` can share a check."""

    def __init__(self) -> None:
        self._uses: dict[tuple[str, bytes], list[tuple[dict[str, Any], Row]]] = defaultdict(list)

    def add(self, name: str, keys: dict[str, Any], row: Row) -> None:
        """A row may use a name once."""
        # A missing or empty value cannot stand in a cell.
        shape = keys | {"value": True} if keys.get("value") else keys
        self._uses[name, encode(shape)].append((keys, row))

    def groups(self) -> Iterator[Group]:
        taken: Counter[str] = Counter()
        for (name, _), uses in self._uses.items():
            by_value = defaultdict(list)
            for keys, row in uses:
                by_value[encode(keys.get("value"))].append((keys, row))
            shared = len(by_value) > MAX_INLINE
            for part in [uses] if shared else by_value.values():
                taken[name] += 1
                unique = name if taken[name] == 1 else f"{name}.{taken[name]}"
                group = Group(unique, dict(part[0][0]), [row for _, row in part])
                if shared:
                    group.column = name
                    del group.keys["value"]
                    for keys, row in part:
                        row[name] = keys["value"]
                yield group


def scopes(groups: list[Group], rows: list[Row]) -> list[dict[str, Any] | None]:
    """Each group's `when`. Where ids would be many, a column of each row names its mix of checks."""
    wide = [group for group in groups if _MAX_IDS < len(group.rows) < len(rows)]
    mixes = defaultdict(list)
    for group in wide:
        for row in group.rows:
            mixes[row["id"]].append(group.id)
    names: dict[str, str] = {}
    for row in rows if wide else ():
        mix = " ".join(mixes[row["id"]]) or "none"
        row[_COLUMN] = names.setdefault(mix, mix if len(mix) <= _MAX_NAME else f"mix-{len(names)}")
    return [
        None if len(group.rows) == len(rows) else _when(group, len(group.rows) > _MAX_IDS)
        for group in groups
    ]


def _when(group: Group, wide: bool) -> dict[str, Any]:
    column = _COLUMN if wide else "id"
    values = list(dict.fromkeys(row[column] for row in group.rows))
    return {column: values if len(values) > 1 else values[0]}
