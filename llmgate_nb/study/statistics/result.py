"""Tables whose cells may be estimates."""

from ...common.table import Row, Table
from .intervals import Estimate, Rate


class Result(Table):
    """On screen an estimate is one cell. In a frame it is its value, interval and counts."""

    _most_shown = 100

    def _entries(self) -> list[Row]:
        raise NotImplementedError

    def _rows(self) -> list[Row]:
        return [
            {k: v for name, cell in entry.items() for k, v in _spread(name, cell).items()}
            for entry in self._entries()
        ]

    def _shown(self) -> list[Row]:
        return self._readable(self._entries())

    @staticmethod
    def _readable(entries: list[Row]) -> list[Row]:
        return [{name.replace("_", " "): cell for name, cell in entry.items()} for entry in entries]


def _spread(name: str, cell: object) -> Row:
    if not isinstance(cell, Estimate):
        return {name: cell}
    counted = {f"{name}_count": cell.count} if isinstance(cell, Rate) else {}
    return {
        name: cell.value,
        f"{name}_low": cell.low,
        f"{name}_high": cell.high,
        **counted,
        f"{name}_total": cell.total,
    }
