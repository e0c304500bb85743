"""A change to a gate and its outputs, for the terminal and as Markdown."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..common.errors import LlmgateError, count, one_line
from ..gate import github
from ..gate.terminal import SHOWN_CHECKS, aligned
from .gate_changes import gate_changes
from .output_changes import ChangedCase, OutputChanges, output_changes
from .strictness import Change
from .version import Version

_SHOWN_CASES = 10


class Review(NamedTuple):
    gate: str
    changes: list[Change]
    outputs: OutputChanges | None

    @property
    def weaker(self) -> bool:
        return any(change.weaker for change in self.changes)

    def _ruling(self) -> str:
        if self.weaker:
            return "weaker, or not shown to be as strict"
        return "as strict or stricter" if self.changes else "the gate is unchanged"

    def _rates(self) -> list[tuple[str, str, str]]:
        rates = self.outputs.rates if self.outputs else []
        return [
            ("check", "passed before", "passed after"),
            *sorted(rates, key=lambda r: r[1] == r[2])[:SHOWN_CHECKS],
        ]

    def _changed_cases(self) -> Iterator[tuple[str, list[ChangedCase]]]:
        if not self.outputs:
            return
        for title, cases in (
            ("Newly failing", self.outputs.failing),
            ("Mended", self.outputs.mended),
        ):
            if cases:
                more = f", the first {_SHOWN_CASES}" if len(cases) > _SHOWN_CASES else ""
                yield f"{title}: {count(len(cases), 'case')}{more}", cases[:_SHOWN_CASES]

    def __str__(self) -> str:
        lines = [f"Gate {self.gate}: {self._ruling()}"]
        lines += [f"  {'WEAKER' if c.weaker else 'ok    '}  {c.words}" for c in self.changes]
        if self.outputs:
            lines += [
                "",
                f"Outputs: {self.outputs.changed:,} changed. Both sides go by the new checks.",
            ]
            lines += aligned([("|", *map(one_line, row)) for row in self._rates()], "<<>>")
        for title, changed_cases in self._changed_cases():
            lines += ["", title]
            for changed in changed_cases:
                lines += [
                    f"  case {changed.case}, {', '.join(changed.checks)}: {changed.reason}",
                    f"    old: {changed.old}",
                    f"    new: {changed.new}",
                ]
        return "\n".join(map(one_line, lines))

    def markdown(self) -> Iterator[str]:
        yield f"## {'⚠️' if self.weaker else '✅'} Changes to {github.text(self.gate)}: {self._ruling()}\n"
        yield from (
            f"- {'**Weaker:** ' if c.weaker else ''}{github.text(c.words)}" for c in self.changes
        )
        if self.outputs:
            yield f"\n{count(self.outputs.changed, 'output')} changed. Both sides go by the new checks.\n"
            yield from github.table(self._rates())
        for title, changed_cases in self._changed_cases():
            yield f"### {title}\n"
            rows = [
                (t.case, f"{', '.join(t.checks)}: {t.reason}", t.old, t.new) for t in changed_cases
            ]
            yield from github.table([("case", "check", "old", "new"), *rows])


def review(name: str, old: Path | None, new: Path | None, *, same_gate: bool = False) -> Review:
    """A gate that is not there is None."""
    if old is None or new is None:
        return Review(
            name, [Change(new is None, f"The gate is {'new' if new else 'removed'}")], None
        )
    try:
        before = Version(old)
    except LlmgateError as error:
        raise LlmgateError(f"the old version of {name}: {error}") from None
    after = Version(new)
    outputs = output_changes(before, after) if before.cases and after.cases else None
    return Review(name, gate_changes(before, after, same_gate=same_gate), outputs)
