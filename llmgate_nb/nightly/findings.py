"""One night's results, case by case. Unlike history, these hold text."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from ..cases.case import Case
from ..checks.base import Check, substance
from ..checks.python import Python
from ..common.jsontext import fingerprint
from ..gate.scope import cell_text
from ..judges.base import judge_key, seen_by
from ..statistics.claims import Unsupported, unsupported
from ..statistics.intervals import Rate, share
from ..statistics.outcomes import outcomes
from .history import OutputSource, Point, PointKind
from .judging import JudgedSample

_MOST_SLICES = 20


class Fault(NamedTuple):
    by: str
    reason: str
    claims: Sequence[Unsupported] = ()


class Findings:
    def __init__(
        self, judged: JudgedSample, in_gate: Sequence[Check], demoted: Sequence[Check]
    ) -> None:
        self.judged, self._in_gate = judged, {check.id for check in in_gate}
        self._checks = [*in_gate, *(check for check in demoted if check.id not in self._in_gate)]
        self._outcomes = outcomes(self._checks, judged.sample)
        # By check and case. An error, such as for a column that logs lack, is no verdict on the app.
        self._misses = {
            name: {case.id: miss for case, miss in results if miss and miss.kind != "error"}
            for name, results in self._outcomes.items()
        }
        self.cases = {case.id: case for case in judged.sample}
        self.leaking = {
            o.case.id for c in self._checks if c.leak for o in self._outcomes[c.id] if o.miss
        }

    def points(
        self, source: OutputSource, repeats: int, code: Mapping[str, str]
    ) -> Iterator[Point]:
        for scores in self.judged.scores:
            # A crash is the app's worst answer, though no judge sees it.
            verdicts = {j.case.id: j.case.output is not None and j.verdict for j in scores.rows}
            series = [judge_key(scores.judge), scores.judge.threshold, repeats, source]
            yield _point("judge", scores.judge.id, series, verdicts)
        for scores in self.judged.frozen:
            seen = sorted(fingerprint(seen_by(scores.judge, j.case)) for j in scores.rows)
            series = [judge_key(scores.judge), scores.judge.threshold, seen]
            yield _point(
                "frozen", scores.judge.id, series, {j.case.id: j.verdict for j in scores.rows}
            )
        for check in self._checks:
            said = {case.id: True for case, miss in self._outcomes[check.id] if not miss}
            said |= dict.fromkeys(self._misses[check.id], False)
            series = [
                substance(
                    check, leave=("min_pass_rate", "known_failures", "baseline", "min_cases")
                ),
                source,
                *([code.get(check.value)] if isinstance(check, Python) else []),
            ]
            yield _point("check", check.id, series, dict.fromkeys(self.cases) | said)

    @cached_property
    def faults(self) -> dict[str, list[Fault]]:
        """By case: what judges and checks have against it."""
        found = defaultdict(list)
        for scores in self.judged.scores:
            for judged in scores.rows:
                if judged.verdict is False:
                    found[judged.case.id].append(
                        Fault(scores.judge.id, judged.reason(False) or "", unsupported(judged))
                    )
        for name, misses in self._misses.items():
            for case, miss in misses.items():
                found[case].append(Fault(f"check {name}", miss.reason))
        return dict(found)

    def check_errors(self) -> list[str]:
        return [
            f"Check {name} has no answer for {len(errors):,} of the cases: {errors[0]}."
            for name, results in self._outcomes.items()
            if (errors := [miss.reason for _, miss in results if miss and miss.kind == "error"])
        ]

    def worst(self) -> list[str]:
        """Those with most faults, and then the lowest scores."""
        passes: dict[str, list[bool]] = defaultdict(list)
        for judged in (judged for scores in self.judged.scores for judged in scores.rows):
            passes[judged.case.id] += judged.passes
        return sorted(
            self.faults,
            key=lambda name: (-len(self.faults[name]), fmean(passes[name] or [0]), name),
        )

    def missed(self) -> list[Case]:
        """Those that a judge fails and that no check of the gate does."""
        caught = {case for name in self._in_gate for case in self._misses[name]}
        failed = {
            j.case.id for scores in self.judged.scores for j in scores.rows if j.verdict is False
        }
        return [case for case in self.judged.sample if case.id in failed - caught]

    def slices(self, column: str) -> dict[str, dict[str, Rate]]:
        """For the commonest values of a column: the pass rate by each judge, and by all checks together."""
        members = defaultdict(set)
        for case in self.judged.sample:
            members[cell_text(case, column) or "(none)"].add(case.id)
        broke = {case for misses in self._misses.values() for case in misses}
        commonest = sorted(members.items(), key=lambda item: (-len(item[1]), item[0]))
        return {
            value: {
                scores.judge.id: share(
                    [v for j in scores.rows if j.case.id in ids and (v := j.verdict) is not None]
                )
                for scores in self.judged.scores
            }
            | {"all checks": share([name not in broke for name in ids])}
            for value, ids in commonest[:_MOST_SLICES]
        }


def _point(
    kind: PointKind, name: str, series: object, verdicts: Mapping[str, bool | None]
) -> Point:
    failed, unjudged = (
        sorted(str(case) for case, v in verdicts.items() if v is side) for side in (False, None)
    )
    return Point(kind=kind, id=name, series=fingerprint(series), failed=failed, unjudged=unjudged)
