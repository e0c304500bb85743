"""Find the tools that a check names and that no case calls or declares. They may be misspelt."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Self

from ..cases.case import Case
from ..cases.conversation import Call, read_tools
from ..cases.traffic import REQUESTS
from ..checks.base import Check, tool_names
from ..checks.evaluate import select
from ..common.errors import LlmgateError


class UnknownTools:
    """Like the gate's other counts, it does not depend on the cases' order, and parts can merge."""

    def __init__(self, checks: Sequence[Check]) -> None:
        self._unmatched = {name for check in checks for name in tool_names(check)}
        self._places = {(c.column.casefold(), c.path) for c in checks if tool_names(c)}
        self._seen: set[str] = set()

    def add(self, cases: Iterable[Case]) -> None:
        for case in cases:
            if not self._unmatched:
                return
            for tool in self._tools(case):
                self._seen.add(tool.name)
                self._unmatched = {name for name in self._unmatched if not tool.is_named(name)}
            if case.traffic and self._unmatched:  # A request declares its tools, a name to a line.
                self._unmatched -= set((case.traffic[REQUESTS] or "").splitlines())

    def merge(self, other: Self) -> None:
        self._unmatched &= other._unmatched
        self._seen |= other._seen

    def remarks(self, check: Check) -> list[str]:
        return [
            f"`{name}` matches no call and no declared tool; {self._advice(name)}"
            for name in dict.fromkeys(tool_names(check))
            if name in self._unmatched
        ]

    def _advice(self, name: str) -> str:
        known = self._seen
        if name.endswith("*"):
            known = {f"{seen[: len(name) - 1]}*" for seen in known}
        if close := get_close_matches(name, sorted(known), n=1, cutoff=0.75):
            return f"did you mean `{close[0]}`?"
        return "check its spelling, or declare it in the cases' `tools`"

    def _tools(self, case: Case) -> list[Call]:
        """What cannot be read names no tool here. The checks themselves report it."""
        found: list[Call] = []
        with suppress(LlmgateError):
            declared = read_tools(case.tools) if case.tools else []
            found += [Call(tool.name, kind=tool.kind, server=tool.server) for tool in declared]
        for column, path in self._places:
            with suppress(LlmgateError):
                found += [call for view in select(case, column, path) for call in view.calls()]
        return found
