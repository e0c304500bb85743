"""A study held ready for quick questions, and kept in step with its folder."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from ..cases.case import Case
from ..checks.base import Check, substance
from ..checks.evaluate import Miss
from ..common import progress
from ..common.jsontext import fingerprint
from ..gate.engine import Engine
from ..judges.base import content_key, judge_key
from ..statistics.intervals import Rate, clustered
from ..statistics.outcomes import ready
from ..statistics.scores import Judged
from ..statistics.sheet import Mask, Sheet, groups_of
from ..statistics.target import clusters
from ..study.export.case_file import reads_own_file
from ..study.storage import labels
from ..study.study import Study
from . import choices


class Results(NamedTuple):
    """One check on every case."""

    applies: Mask
    fails: Mask
    errors: Mask
    misses: dict[int, Miss]


class WorkbenchState:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.index = {case.id: n for n, case in enumerate(study._loaded)}
        self.groups = groups_of(study._loaded)
        self.cases: Sequence[Case] = study._loaded
        self.choices = choices.Choices()
        self.sheets: dict[str, Sheet] = {}
        self.edition = 0  # Rises when an `expected` is corrected, which checks and judges may read.
        self._file = study._folder / "workbench.json"
        self.given: Sequence[Check] = ()
        self._stored = choices.Choices()  # With the picks of other notebooks.
        self._results: dict[tuple[int, str], Results] = {}
        self._stamps: dict[str, Any] = {}
        self.refresh()

    def refresh(self) -> None:
        """Take in what other cells and notebooks have stored since."""
        study = self.study
        self._when("labels", stamp(study._labels), self._read_labels)
        judges = study._judges()
        self._when("scores", (stamp(study._store.path), judges, self.edition), self._read_scores)
        self._when("choices", stamp(self._file), self._read_choices)

    def _when(self, name: str, now: object, read: Callable[[], None]) -> None:
        """The stamp is kept only after the reading, so a file that is at fault is read again."""
        if name not in self._stamps or self._stamps[name] != now:
            read()
            self._stamps[name] = now

    def _read_labels(self) -> None:
        loaded = self.study._loaded
        history = labels.read(self.study._labels)
        self.labels = labels.current(loaded, history)
        self.stale = self.mask(labels.stale(loaded, history, self.labels))
        before, self.cases = self.cases, labels.applied(loaded, history, self.labels)
        self.corrected = np.array(
            [a.expected != b.expected for a, b in zip(loaded, self.cases, strict=True)]
        )
        self.edition += any(
            a.expected != b.expected for a, b in zip(before, self.cases, strict=True)
        )

    def _read_scores(self) -> None:
        store, judges = self.study._store, self.study._judges()
        self.sheets = {name: Sheet(store, judge, self.cases) for name, judge in judges.items()}

    def _read_choices(self) -> None:
        self._stored = choices.read(self._file)
        self.offer(self.given)

    def offer(self, given: Sequence[Check]) -> None:
        self.given, self.choices = given, choices.with_given(self._stored, given)

    def choose(self, new: choices.Choices | None = None, **changes: Any) -> None:
        changed = replace(new or self.choices, **changes)
        unseen = [pick for pick in self._stored.picks if pick not in self.choices.picks]
        stored = replace(changed, picks=changed.picks + unseen)
        choices.write(self._file, stored)
        self.choices, self._stored, self._stamps["choices"] = changed, stored, stamp(self._file)

    def ticked(self) -> list[Check]:
        return [pick.check() for pick in self.choices.picks if pick.ticked]

    def put(self, pick: choices.Pick | None, instead_of: str | None) -> None:
        """Add, replace or remove one check."""
        picks = self.choices.picks
        changed = [pick if p.id == instead_of else p for p in picks]
        self.choose(picks=[p for p in (changed if pick in changed else [*changed, pick]) if p])

    def mask(self, ids: Iterable[str]) -> Mask:
        found = np.zeros(len(self.index), dtype=bool)
        found[[self.index[name] for name in ids if name in self.index]] = True
        return found

    def union(self, masks: Iterable[Mask]) -> Mask:
        found: Mask = np.logical_or.reduce([self.mask(()), *masks])
        return found

    def labelled(self, label: str) -> Mask:
        return np.array([case.label == label for case in self.cases])

    @property
    def target(self) -> str | None:
        return self.choices.target if self.choices.target in self.sheets else None

    def marks(self) -> tuple[Mask, Mask]:
        """The good and the bad cases, by the target. Those with no output are neither."""
        answered = np.array([case.output is not None for case in self.cases])
        if self.target:
            ruling = self.sheets[self.target].ruling
            return ruling.passes & answered, ruling.fails & answered
        return self.labelled("pass") & answered, self.labelled("fail") & answered

    def clustered(self, hits: Mask, among: Mask) -> Rate:
        """As `evaluate` gives it: cases that answer one input count once towards the interval."""
        return clustered(hits[among].tolist(), self._clusters[among].tolist())

    @cached_property
    def _clusters(self) -> NDArray[np.intp]:
        return np.unique(clusters(self.cases), return_inverse=True)[1]

    @cached_property
    def _outputs(self) -> str:
        return fingerprint([[str(case.id), case.output] for case in self.cases])

    def marks_hash(self) -> str:
        """Held-out figures stand for as long as this does."""
        good, bad = self.marks()
        return fingerprint(
            [self._outputs, good.tobytes().hex(), bad.tobytes().hex(), self.choices.budget]
        )

    def judged(self, index: int, judge: str) -> Judged:
        """A case's judgements, with their reasons."""
        case, definition = self.cases[index], self.sheets[judge].judge
        found = self.study._store.read(judge_key(definition), content=content_key(definition, case))
        return Judged(
            case, {key: found[key] for key in sorted(found) if not key.run}, definition.threshold
        )

    @property
    def gate_lacks_corrections(self) -> bool:
        """An exported gate reads the study's own file if it can, and no correction is in that."""
        return bool(self.corrected.any()) and reads_own_file(self.study._loaded)

    def key(self, check: Check, *, filed: bool = False) -> tuple[int, str]:
        """With `filed`, a check runs on the cases as they were loaded."""
        return 0 if filed else self.edition, substance(check)

    def known(self, check: Check, *, filed: bool = False) -> Results | None:
        return self._results.get(self.key(check, filed=filed))

    def run(self, checks: Sequence[Check], *, filed: bool = False) -> list[Results]:
        """Each check alone, so that what it says does not depend on the others."""
        cases, found = self.study._loaded if filed else self.cases, []
        keys = [self.key(check, filed=filed) for check in checks]
        for number, (check, key) in enumerate(zip(checks, keys, strict=True)):
            if key not in self._results:
                engine = Engine(ready([check]))
                applies, fails, errors = np.zeros((3, len(cases)), dtype=bool)
                misses: dict[int, Miss] = {}
                for n, case in enumerate(cases):
                    progress.report((number + n / len(cases)) / len(checks))
                    applied, missed = engine.results(case)
                    applies[n], fails[n] = bool(applied), bool(missed)
                    if missed:
                        [misses[n]] = missed.values()
                        errors[n] = misses[n].kind == "error"
                self._results[key] = Results(applies, fails, errors, misses)
            found.append(self._results[key])
        return found

    def forget(self, keep: Sequence[Check]) -> None:
        """Each keystroke in a form leaves results behind."""
        kept = set(map(self.key, keep))
        self._results = {key: found for key, found in list(self._results.items()) if key in kept}


def stamp(path: Path) -> tuple[int, int] | None:
    return ((stat := path.stat()).st_mtime_ns, stat.st_size) if path.exists() else None
