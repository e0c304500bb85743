"""Checks that the user or a model offers. They are few, so they need less evidence than mined ones."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ...checks.base import Check
from ...common.errors import some
from ...gate.results import ready, run_checks
from ...statistics.evidence import Trial
from ...statistics.target import Marked
from ..storage import origins
from ..storage.folder import StudyFolder
from .measurements import Candidate


class Given(NamedTuple):
    check: Check
    seen: set[str]  # The cases whose notes a model had read when it proposed the check.


def given_checks(folder: StudyFolder, offered: Iterable[Check]) -> list[Given]:
    return [
        Given(check, origins.cases_behind(folder.path, check, folder.loaded))
        for check in ready(offered)
    ]


def remarks_on(given: Sequence[Given]) -> list[str]:
    remarks = []
    if from_notes := [check.id for check, seen in given if seen]:
        remarks.append(
            f"From notes: {some(from_notes)}. These get no credit for the cases whose notes the "
            "model read, so they catch more than is shown."
        )
    if given:
        remarks.append("If you tuned a candidate on these cases, expect less of it on new ones.")
    return remarks


class GivenChecks:
    def __init__(self, given: Sequence[Given], marked: Sequence[Marked]) -> None:
        checks = [each.check for each in given]
        results = run_checks(checks, [m.case for m in marked]).without_errors()
        # By check id, the bad cases that it must not be credited with.
        self._seen: dict[str, set[str]] = {}
        self._candidates: list[Candidate] = []
        self._harmless: list[Check] = []
        for check, seen in given:
            clusters = {m.cluster for m in marked if m.case.id in seen}
            self._seen[check.id] = {m.case.id for m in marked if m.bad and m.cluster in clusters}
            failing = {case.id for case in results.failing(check.id)} - self._seen[check.id]
            fails = np.array([m.case.id in failing for m in marked], dtype=bool)
            says = check.why or "It was given as a candidate."
            fails_good = any(m.case.id in failing for m in marked if not m.bad)
            if not fails_good:
                self._harmless.append(check)
            # A leak gets no floor, so one that good outputs have would leave the gate red.
            if not (check.leak and fails_good):
                self._candidates.append(Candidate(check, says, fails, len(given), given=True))

    def before(self, mined: Sequence[Candidate]) -> list[Candidate]:
        """An id must mean one check, and the given one keeps it."""
        return [*self._candidates, *(c for c in mined if c.check.id not in self._seen)]

    def without_seen(self, made: Sequence[Trial]) -> list[Trial]:
        return [
            Trial(m, {k: v for k, v in failed.items() if m.case.id not in self._seen.get(k, ())})
            for m, failed in made
        ]

    def beside(self, picked: Sequence[Check], others: Sequence[Check]) -> list[Check]:
        """The `others`, after the given checks that were not picked and fail no good case."""
        spare = [check for check in self._harmless if check.id not in {c.id for c in picked}]
        return [*spare, *(check for check in others if check.id not in {c.id for c in spare})]
