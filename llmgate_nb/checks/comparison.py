"""Compare an output's JSON with the expected JSON, field by field."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import Any, Literal, NamedTuple

from msgspec import UNSET

from ..common.errors import LlmgateError
from ..common.jsontext import NotJson, encode_sorted, parse, parse_cell, same
from ..common.language import composed
from .json_differences import places
from .pairing import most_pairs
from .paths import Steps, compile_path

Kind = Literal["right", "missing", "extra", "wrong"]
# Pairing recurses deeply. With a fixed limit, the answer does not depend on the caller's stack.
_MOST_UNORDERED_LEVELS = 50


class Compared(NamedTuple):
    """One place in the two values. A side that has nothing there is UNSET."""

    steps: Steps
    kind: Kind
    expected: Any
    found: Any


class Rules(NamedTuple):
    tolerance: float = 0
    unordered: bool = False
    ignore: Sequence[str] = ()
    ignore_case: bool = False


class Expected:
    """A right answer. If it `is_cell`, its text may spell other JSON, as tables have no types."""

    def __init__(self, value: Any, rules: Rules, *, is_cell: bool) -> None:
        whole = spelt_data(value) if is_cell else value
        self._rules, self._is_cell = rules, is_cell
        self.value = _without(whole, rules.ignore)
        if whole and not self.value:
            raise LlmgateError("has no field that `ignore` leaves to compare")

    def compare(self, found: Any) -> list[Compared]:
        """Each field that is right, and each place that differs."""
        expected = self.value
        if self._is_cell and not isinstance(found, str):
            expected = spelt_json(expected)
        return _compare(expected, _without(found, self._rules.ignore), (), self._rules)

    def mismatches(self, found: Any) -> list[Compared]:
        return [place for place in self.compare(found) if place.kind != "right"]


def spelt_data(cell: Any) -> Any:
    """The object or list that a table's cell spells, or else the cell as it is."""
    if isinstance(cell, str) and cell.lstrip().startswith(("{", "[")):
        return parse_cell(cell)
    return cell


def spelt_json(cell: Any) -> Any:
    """As `spelt_data`, for a cell that may spell any JSON, such as 3 or true."""
    try:
        return parse(cell) if isinstance(cell, str) else cell
    except NotJson:
        return cell


def _without(value: Any, paths: Sequence[str]) -> Any:
    ignored = {steps for path in paths for _, steps, _ in compile_path(path)(value)}

    def kept(part: Any, steps: Steps) -> Any:
        if isinstance(part, dict):
            return {k: kept(v, (*steps, k)) for k, v in part.items() if (*steps, k) not in ignored}
        if isinstance(part, list):
            return [kept(v, (*steps, n)) for n, v in enumerate(part) if (*steps, n) not in ignored]
        return part

    return kept(value, ()) if ignored else value


def _compare(expected: Any, found: Any, steps: Steps, rules: Rules) -> list[Compared]:
    """An empty object or list that is expected is one field, as null is."""

    def is_whole(part: Any) -> bool:
        return not part or (rules.unordered and isinstance(part, list))

    compared = []
    for at, wanted, given in places(expected, found, steps, is_whole):
        if wanted and isinstance(wanted, list) and isinstance(given, list):
            compared += _compare_unordered(wanted, given, at, rules)
        else:
            compared.append(Compared(at, _kind(wanted, given, rules), wanted, given))
    return compared


def _kind(expected: Any, found: Any, rules: Rules) -> Kind:
    if found is UNSET:
        return "missing"
    if expected is UNSET:
        return "extra"
    if _is_equal(expected, found, rules):
        return "right"
    if found is None:
        return "missing"
    if expected is None or (expected in ([], {}) and type(found) is type(expected)):
        return "extra"
    return "wrong"


def _is_equal(expected: Any, found: Any, rules: Rules) -> bool:
    if same(expected, found):
        return True
    if isinstance(expected, str) and isinstance(found, str):
        return bool(_normal(expected, rules) == _normal(found, rules))
    if type(expected) in (int, float) and type(found) in (int, float):
        # In decimals, as they were written: in binary, 1.01 is more than 0.01 from 1.
        gap = Fraction(repr(expected)) - Fraction(repr(found))
        return abs(gap) <= Fraction(repr(rules.tolerance))
    return False


def _compare_unordered(
    expected: list[Any], found: list[Any], steps: Steps, rules: Rules
) -> list[Compared]:
    """An item is named by its index in the output, or if it is missing, by that in `expected`."""
    if len(steps) >= _MOST_UNORDERED_LEVELS:
        raise LlmgateError(f"`unordered` compares at most {_MOST_UNORDERED_LEVELS} levels of JSON")

    @cache
    def compared(wanted: int, given: int) -> list[Compared]:
        return _compare(expected[wanted], found[given], (*steps, given), rules)

    def fits(wanted: int, given: int) -> bool:
        return all(place.kind == "right" for place in compared(wanted, given))

    pairs = most_pairs(len(expected), len(found), fits, _equal_pairs(expected, found, rules))
    spare = sorted(set(range(len(found))).difference(pairs.values()))
    # Items that are partly right are paired too, the best first, to name the field that differs.
    near = [
        (-sum(place.kind == "right" for place in compared(wanted, given)), wanted, given)
        for wanted in range(len(expected))
        if wanted not in pairs
        for given in spare
    ]
    for score, wanted, given in sorted(near):
        if score < 0 and wanted not in pairs and given in spare:
            pairs[wanted] = given
            spare.remove(given)
    results = []
    for wanted, item in enumerate(expected):
        if wanted in pairs:
            results += compared(wanted, pairs[wanted])
        else:
            results.append(Compared((*steps, wanted), "missing", item, UNSET))
    return results + [Compared((*steps, given), "extra", UNSET, found[given]) for given in spare]


def _equal_pairs(expected: list[Any], found: list[Any], rules: Rules) -> dict[int, int]:
    """Pairs that are found without comparing each item with every other."""
    indexes = defaultdict(list)
    for given, item in enumerate(found):
        indexes[encode_sorted(_normal(item, rules))].append(given)
    pairs = {}
    for wanted, item in enumerate(expected):
        if left := indexes[encode_sorted(_normal(item, rules))]:
            pairs[wanted] = left.pop()
    return pairs


def _normal(value: Any, rules: Rules) -> Any:
    """The value with each text and number in the form in which it is compared."""
    if isinstance(value, dict):
        return {key: _normal(part, rules) for key, part in value.items()}
    if isinstance(value, list):
        return [_normal(item, rules) for item in value]
    if isinstance(value, str):
        return composed(value.casefold() if rules.ignore_case else value)
    return int(value) if isinstance(value, float) and value.is_integer() else value
