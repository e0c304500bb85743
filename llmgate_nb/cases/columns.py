"""Which column plays which role, and how a row becomes a Case."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace

from ..common.errors import FieldError, LlmgateError, nearest, some
from ..common.jsontext import as_text, parse_cell, show
from .case import ROLES, Case, RowNumber, fold
from .conversation import failure
from .traffic import COPIED_TRAFFIC, copied_traffic

ALIASES = {name: role.aliases for name, role in ROLES.items() if role.aliases}
_LABELS = dict.fromkeys(("pass", "true", "yes", "good", "1", "1.0"), "pass") | dict.fromkeys(
    ("fail", "false", "no", "bad", "0", "0.0"), "fail"
)
_MAX_LAYOUTS = 1000
# For rows with some keys: each role and its column, the same with what cleans the cell, and the rest.
_Layout = tuple[list[tuple[str, str]], list[tuple[str, str, Callable[[Any], Any]]], dict[str, str]]


def require_roles(names: Iterable[str]) -> None:
    for name in names:
        if name not in ROLES:
            raise FieldError("columns", f"has no role `{name}`; {nearest(name, ROLES)}")


class Columns:
    """The roles of one file's columns.

    A role keeps its column for the whole file. Deciding row by row would take `response` for the
    output of a row whose `output` is absent, and so hide a crash. Where rows can differ in their
    keys, `survey` gives those of all rows; it is called only before an alias is taken.
    """

    def __init__(
        self,
        mapped: Mapping[str, str],
        *,
        labels: bool,
        outputs: bool = True,
        nulls: bool = True,
        survey: Callable[[], Iterable[str]] | None = None,
    ) -> None:
        require_roles(mapped)
        self._mapped = mapped
        self._labels = labels
        self.nulls = nulls  # Whether None is JSON's null. In a DataFrame it is a gap.
        self._needed = ("output",) if outputs else ("input", "id")  # One of them.
        self._survey = survey
        self._seen: dict[str, str] = {}
        self._sources: dict[str, str] = {}
        self._layouts: dict[tuple[str, ...], _Layout] = {}

    def names_output(self, cells: Iterable[str]) -> bool:
        names = [self._mapped[role] for role in self._needed if role in self._mapped]
        for role in set(self._needed).difference(self._mapped):
            names += [role, *ROLES[role].aliases]
        return not set(map(fold, names)).isdisjoint(map(fold, cells))

    def headings(self, names: list[str]) -> list[str]:
        """A table's headings, which must all differ."""
        return list(distinct(names).values())

    def case(self, row: dict[str, Any], number: object, prefix: str = "") -> Case:
        """A row with no id goes by its `number`, after the `prefix`."""
        as_they_are, cleaned, others = self._layouts.get(tuple(row)) or self._lay_out(tuple(row))
        cells: dict[str, Any] = {}
        for role, name in as_they_are:
            cells[role] = row[name]
        for role, name, clean in cleaned:
            cells[role] = clean(row[name])
        if not cells.get("id"):
            cells["id"] = RowNumber(f"{prefix}{number}")
        if cells.get("expected", "") is None and self.nulls:
            cells["expects_null"] = True
        if others:
            cells["extra"] = {kept: row[name] for kept, name in others.items()}
        return with_failure_as_crash(Case(**cells))

    def seen(self) -> list[str]:
        return list(self._seen.values())

    def meet(self, names: Iterable[str]) -> None:
        """Take note of columns that another reader of the file has seen."""
        self._lay_out(tuple(names))

    def names(self) -> dict[str, str]:
        """The column of each role that the file has shown."""
        return {
            role: self._seen[name] for role, name in self._sources.items() if name in self._seen
        }

    def finish(self) -> None:
        """Refuse a file that never showed the columns that it needs."""
        for role, name in self._mapped.items():
            if fold(name) not in self._seen:
                raise LlmgateError(f"no column `{name}` for {role}; {nearest(name, self._seen)}")
        if self._sources.keys().isdisjoint(self._needed):
            raise self.no_output(self._seen.values())

    def no_output(self, found: Iterable[str]) -> LlmgateError:
        role = self._needed[0]
        return LlmgateError(
            f"no `{self._mapped.get(role, role)}` column among {some(found, 12)}; "
            f"name yours with `columns: {{{role}: NAME}}`"
        )

    def _lay_out(self, names: tuple[str, ...]) -> _Layout:
        folded = distinct(names)
        self._seen |= folded
        unnamed = (role for role in ALIASES if role not in self._seen and role not in self._mapped)
        if self._survey and any(alias in folded for role in unnamed for alias in ALIASES[role]):
            self._seen |= {fold(name): name for name in sorted(self._survey())}
            self._survey = None
        self._sources = {role: source for role in ROLES if (source := self._source(role))}
        roles = {role: folded[name] for role, name in self._sources.items() if name in folded}
        others = {
            f"original_{key}" if key in ROLES else name.strip(): name
            for key, name in folded.items()
            if name not in roles.values() and key != COPIED_TRAFFIC
        }
        if COPIED_TRAFFIC in folded and "output" in self._needed:  # An input has made no call yet.
            roles["traffic"] = folded[COPIED_TRAFFIC]
        if not self._labels:
            roles.pop("label", None)
        layout = (
            [(role, name) for role, name in roles.items() if role not in _CLEANERS],
            [(role, name, _CLEANERS[role]) for role, name in roles.items() if role in _CLEANERS],
            others,
        )
        if len(self._layouts) < _MAX_LAYOUTS:
            self._layouts[names] = layout
        return layout

    def _source(self, role: str) -> str | None:
        if role in self._mapped:
            return fold(self._mapped[role])
        taken = set(map(fold, self._mapped.values()))
        found = [n for n in (role, *ROLES[role].aliases) if n in self._seen and n not in taken]
        if len(found) > 1 and found[0] != role:
            raise LlmgateError(
                f"both `{self._seen[found[0]]}` and `{self._seen[found[1]]}` could be the {role}; "
                f"choose with `columns: {{{role}: NAME}}`"
            )
        return found[0] if found else None


def with_failure_as_crash(case: Case) -> Case:
    """A provider's error is no output. It moves to the `error` column, where `record` puts a crash."""
    if failure(case.output) is None:
        return case
    return replace(case, output=None, extra=case.extra | {"error": as_text(case.output)})


def distinct(names: Iterable[str]) -> dict[str, str]:
    """Each name under its folded form."""
    folded: dict[str, str] = {}
    for name in names:
        if fold(name) in folded:
            raise LlmgateError(
                f"columns `{folded[fold(name)]}` and `{name}` have the same name; rename one"
            )
        folded[fold(name)] = name
    return folded


def read_label(cell: Any) -> str | None:
    word = "" if cell is None else as_text(cell).strip().lower()
    if word and word not in _LABELS:
        raise LlmgateError(
            f"the label {show(cell)} is neither pass nor fail; if the column holds the right "
            "answers, map it with columns={'expected': 'label'}"
        )
    return _LABELS.get(word)


def _name(role: str, cell: Any) -> str | None:
    if isinstance(cell, str):
        return cell.strip() or None
    if isinstance(cell, dict | list):
        raise LlmgateError(f"the {role} must be text or a number, not {show(cell)}")
    return None if cell is None else as_text(cell)


def unpacked(cell: Any) -> Any:
    """A list that a table holds as text: in JSON, or as pandas writes it."""
    if not (isinstance(cell, str) and cell.lstrip().startswith("[")):
        return None if cell == "" else cell
    return parse_cell(cell)


def as_list(cell: Any) -> list[str]:
    cell = unpacked(cell)
    if cell is None:
        return []
    return [as_text(passage) for passage in cell] if isinstance(cell, list) else [as_text(cell)]


_BY_CONTENT: dict[str, Callable[[Any], Any]] = {
    "passages": as_list,
    "list": unpacked,
    "label": read_label,
}
_CLEANERS = {
    name: partial(_name, name) if role.holds == "name" else _BY_CONTENT[role.holds]
    for name, role in ROLES.items()
    if role.holds != "value"
} | {"traffic": copied_traffic}
