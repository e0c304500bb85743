"""The Compare tab: the leaderboard, above a row for each input and a column for each variant."""

from dataclasses import dataclass
from typing import Any

from ..common.search import Query
from ..common.table import Rows, notes_of
from ..gate.results import Results
from ..statistics.leaderboard import shown_rows
from ..workbench_state.comparing import Compared, InputRow, compare
from ..workbench_state.jobs import Job
from ..workbench_state.search import Search
from .tab import Event, Tab

PAGE = 8
_FIRST_SHOWN = 4


@dataclass
class CompareTab(Tab):
    name = "compare"

    def __post_init__(self) -> None:
        self.by = self.target = self.search = ""
        self.only_split = False
        self._ticked: set[str] | None = None
        self._shown: list[str] = []
        self._start = 0
        self._search = Search(self.state)

    def _compared(self) -> tuple[Job[Any] | None, Compared | None]:
        """The work that is under way, and the figures once it is done."""
        state = self.state
        if not state.variant_columns:
            return None, None
        self.by = self.by or state.variant_columns[0]
        checked = self.checked(state.runner)
        if checked.job:
            return checked.job, None
        checks = state.ticked()
        cases, by, tables, target, prices = (
            state.cases,
            self.by,
            state.tables,
            self.target,
            state.prices,
        )

        def work() -> Compared:
            results = Results(cases, {c.id: checked.results[c.id].column for c in checks})
            return compare(cases, by, tables, results, target, prices)

        key = cases, by, tables, checks, target, prices
        job = self.jobs.need("compare", key, "Comparing", work)
        return job, job.result

    def context(self) -> dict[str, Any]:
        job, compared = self._compared()
        if compared is None:
            return {"job": job, "compared": None}
        ticked = compared.names[:_FIRST_SHOWN] if self._ticked is None else self._ticked
        self._shown = [name for name in compared.names if name in ticked]
        rows = self._narrowed(compared.rows)
        self._start = max(0, min(self._start, (len(rows) - 1) // PAGE * PAGE))
        board = compared.board
        return {
            "job": job,
            "compared": compared,
            "standings": shown_rows(board) if board else [{self.by: n} for n in compared.names],
            "notes": notes_of(board) if board else [f"No leaderboard: {compared.refusal}."],
            "shown": self._shown,
            "query": Query(self.search),
            "page": rows[self._start : self._start + PAGE],
            "start": self._start,
            "size": PAGE,
            "total": len(rows),
        }

    def _narrowed(self, rows: list[InputRow]) -> list[InputRow]:
        """An input is found if Cases would find one of its shown outputs."""
        state, query = self.state, Query(self.search)
        found = self._search.matching(query, self.checked(state.runner).results) if query else None

        def is_kept(row: InputRow) -> bool:
            cells = [row.cells[name] for name in self._shown if name in row.cells]
            if self.only_split and len({cell.side for cell in cells} - {None}) < 2:
                return False
            places = (state.index[case.id] for cell in cells for case in cell.cases)
            return found is None or any(found[place] for place in places)

        return list(filter(is_kept, rows))

    def static(self) -> tuple[Rows, str]:
        _, compared = self._compared()
        if compared is None or compared.board is None:
            return Rows(), "No leaderboard yet; see study.leaderboard()."
        return Rows(shown_rows(compared.board)), notes_of(compared.board)[0]

    def on_by(self, event: Event) -> None:
        self.by, self._ticked, self._start = event.value, None, 0

    def on_rank(self, event: Event) -> None:
        self.target = event.value

    def on_variant(self, event: Event) -> None:
        others = {*self._shown} - {event.arg}
        self._ticked = others | {event.arg} if event.value else others

    def on_find(self, event: Event) -> None:
        self.search, self._start = event.value, 0

    def on_split(self, event: Event) -> None:
        self.only_split, self._start = event.value, 0

    def on_page(self, event: Event) -> None:
        self._start += int(event.arg)
