"""What an export decided, for the person who commits it."""

import shlex
from collections.abc import Sequence
from difflib import unified_diff
from pathlib import Path

from ...checks.secrets import find_secrets
from ...common.errors import LlmgateError, count, one_line, some
from ...common.files import read_text, relative, write_atomically
from ...common.jsontext import as_text, encode
from ...common.table import Row, Table
from ...gate.verdict import Verdict
from ...judges.python import External
from ..advisory import FROZEN_CASES, Advisory, advisory_text, frozen_file, stable_sample
from ..strength import Strength
from .case_file import CaseFile, json_lines, write_copy
from .on_failures import Decision


class Export(Table):
    """A row for each check. `path` and `advisory` are the files; `verdict` and `strength` are the gate's."""

    _most_shown = 100

    def __init__(
        self,
        path: Path,
        text: str,
        source: CaseFile,
        verdict: Verdict,
        strength: Strength,
        settled: Sequence[Decision],
        advice: Advisory,
    ) -> None:
        self.path = path
        self.advisory = path.with_name(f"{advice.header.name}.advisory.yaml")
        self.verdict = verdict
        self.strength = strength
        self._settled = settled
        self._advice = advice
        self._source = source
        self._remarks = list(source.notes)
        self._before = read_text(path, path) if path.exists() else None
        self._after = text
        if (
            self._before
            and self._before.strip()
            and not all(k in self._before for k in ("format", "checks"))
        ):
            raise LlmgateError(f"{path} is no gate, and would be written over; name another file")

    def _write(self) -> None:
        self._remarks += write_copy(self._source)
        frozen = frozen_file(self.advisory)
        if not frozen.exists() and not all(isinstance(j, External) for j in self._advice.judges):
            cases = [
                c
                for c in self._source.cases
                if c.output is not None and not any(find_secrets(as_text(c.output)))
            ]
            if cases:
                write_atomically(frozen, json_lines(stable_sample(cases, FROZEN_CASES)))
                self._remarks.append(
                    f"Wrote {relative(frozen)}, by which the nightly tells when a judge changes."
                )
        write_atomically(self.advisory, advisory_text(self._advice))
        write_atomically(self.path, self._after)

    def _diff(self) -> list[str]:
        before, after = (self._before or "").splitlines(), self._after.splitlines()
        return list(unified_diff(before, after, lineterm="", n=2))[2:]

    def _rows(self) -> list[Row]:
        rows: list[Row] = [
            {
                "check": check.id,
                "settled": how,
                "status": result.status,
                "passed": result.passed,
                "failed": result.failed,
                "min_pass_rate": check.min_pass_rate,
                "catches_failure_rate": caught_from,
            }
            for (check, how, caught_from), result in zip(
                self._settled, self.verdict.checks, strict=True
            )
        ]
        return rows + [{"check": check.id, "settled": "demoted"} for check in self._advice.checks]

    def _summary(self) -> str:
        judges = self._advice.judges
        lines = [
            f"Wrote {relative(self.path)}: {count(len(self._settled), 'check')} on "
            f"{count(self.verdict.cases, 'case')}, with no flip seen in 2 runs.",
            f"Wrote {relative(self.advisory)}: {count(len(judges), 'judge')}.",
            *self._remarks,
            *(f"Check {check.id}: {check.why}" for check in self._advice.checks),
            *(
                f"Warning: judge {judge.id} cannot be imported, so it is listed as external and only you can run it."
                for judge in judges
                if isinstance(judge, External)
            ),
            *self._examples(),
            *self._floors(),
            *self._strength(),
            *self._changes(),
            "",
        ]
        if red := [check.id for check in self.verdict.checks if check.status != "pass"]:
            lines.append(f"The gate is red until the app passes {some(red)}.")
        lines.append(f"Next: llmgate-nb gate {shlex.quote(relative(self.path))}")
        return "\n".join(map(one_line, lines))

    def _examples(self) -> list[str]:
        lines = [
            f"  {entry.check.id} must {side}: {example if isinstance(example, str) else encode(example).decode()}"
            for entry in self._settled
            for side, examples in entry.check.examples.items()
            for example in examples
        ]
        return (
            ["", "These examples are in the gate file and get committed:", *lines] if lines else []
        )

    def _floors(self) -> list[str]:
        lines = [
            f"  {check.id} fails {result.failed:,} of {result.passed + result.failed:,} today. Its floor of "
            f"{result.rule} catches a rise to {caught_from:.1%} failing, 4 times in 5."
            for (check, _, caught_from), result in zip(
                self._settled, self.verdict.checks, strict=True
            )
            if caught_from is not None
        ]
        if not lines:
            return []
        promise = "Together these floors trip on an unchanged app at most once in 100 recordings:"
        others = [entry.check.id for entry in self._settled if entry.how != "floor"]
        outside = (
            [f"Strict and other checks lie outside this promise: {some(others)}."] if others else []
        )
        return ["", promise, *lines, *outside]

    def _strength(self) -> list[str]:
        lines = [
            f"  {self.strength._ruling(kind):13}  {kind} ({rate.count:,} of {rate.total:,} caught)"
            for kind, rate in self.strength.caught.items()
        ]
        return (
            ["", "Its strength, against good outputs damaged on purpose:", *lines] if lines else []
        )

    def _changes(self) -> list[str]:
        if self._before is None:
            return []
        diff = self._diff()
        return (
            ["", "What changed in the gate file:", *(f"  {line}" for line in diff)]
            if diff
            else ["", "The gate file is unchanged."]
        )
