"""The front of a study. Each thing that it does lives in its own module."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from ..cases.case import Case
from ..cases.columns import read_label
from ..cases.loaded import Cases
from ..checks.base import Check
from ..common.errors import LlmgateError, count, nearest
from ..common.files import StrPath, naming, write_atomically
from ..common.table import Rows
from ..integrations.load import load
from ..integrations.tables import plain
from ..judges.base import Judge, NamedJudge
from . import labels
from .export.export import export
from .export.report import Export
from .export.settle import Choice
from .judging import judge_cases
from .scores import Scores, read_scores
from .stability import Stability, stability
from .store import Store


class Study:
    """Cases, with the judgements and labels kept for them in a folder.

    `cases` is anything that `load` takes.

        study = Study("studies/support", load("recordings/support.jsonl"))
    """

    def __init__(self, folder: StrPath, cases: Any) -> None:
        self._loaded = load(cases)
        if not self._loaded:
            raise LlmgateError("a study needs at least one case")
        self._by_id = {case.id: case for case in self._loaded}
        self._folder = Path(folder).absolute()
        with naming(folder):
            self._folder.mkdir(parents=True, exist_ok=True)
        self._store = Store(self._folder / "judgements.sqlite")
        self._labels = self._folder / "labels.jsonl"
        # Another notebook may store another definition under an id that this one uses.
        self._own_judges: dict[str, NamedJudge] = {}

    def __repr__(self) -> str:
        judges = ", ".join(self._judges()) or "none yet"
        labelled = sum(case.label is not None for case in self.cases)
        return f"Study {self._folder.name}: {count(len(self._loaded), 'case')}, {labelled:,} labelled; judges: {judges}"

    @property
    def cases(self) -> Cases:
        """The cases, with the latest labels and corrected answers in place."""
        return Cases(labels.applied(self._loaded, labels.read(self._labels)))

    def judge(self, *judges: Judge, repeats: int = 1, concurrency: int | None = None) -> None:
        """Have each judge answer each case `repeats` times. Only what is not stored yet is asked."""
        for name, number in (("repeats", repeats), ("concurrency", concurrency)):
            if number is not None and (type(number) is not int or number < 1):
                raise LlmgateError(f"`{name}` must be a whole number of 1 or more, not {number!r}")
        for judge in judges:
            if not isinstance(judge, NamedJudge):
                raise LlmgateError(
                    f"{judge!r} is not a judge; a function becomes one with @lg.judges.function"
                )
            self._store.define(judge)
            self._own_judges[judge.id] = judge
            judge_cases(self._store, judge, self.cases, repeats, concurrency or judge._concurrency)

    def judgements(self, *, judge: Judge | str | None = None, case: str | None = None) -> Rows:
        """A row for each judgement, failed ones too, with its exact prompt and reply."""
        cases = [c for c in self.cases if case is None or c.id == self._case(case).id]
        judges = self._judges().values() if judge is None else [self._judge(judge)]
        return Rows(
            row for j in judges for row in read_scores(self._store, j, cases, whole=True).rows()
        )

    def label(
        self,
        case: str,
        label: str | bool | None = None,
        *,
        score: float | None = None,
        choice: str | None = None,
        expected: Any = None,
        note: str = "",
        source: Literal["person", "model", "import"] = "person",
        drawn: Literal["random", "informative", "chosen"] = "chosen",
    ) -> None:
        """Label the case with this id "pass" or "fail", correct its `expected`, or both.

        study.label("t-009", "fail", note="A year costs $60, not $72.")
        """
        fields = plain({"score": score, "choice": choice, "expected": expected, "note": note})
        new = labels.new_label(
            self._case(case), label=read_label(plain(label)), source=source, drawn=drawn, **fields
        )
        if not (attributes := self._folder / ".gitattributes").exists():
            write_atomically(attributes, "labels.jsonl merge=union\n*.sqlite binary\n")
        labels.append(self._labels, new)

    def labels(self) -> Rows:
        """A row for each case labelled in this study; `stale` if the case has changed since."""
        return Rows(labels.rows(self._loaded, labels.read(self._labels)))

    def stability(self) -> Stability:
        """For each judge, whether and where its repeats disagree.

        study.stability()["helpful"].flips
        """
        return stability(self._all_scores())

    def export(
        self,
        path: StrPath,
        checks: Iterable[Check],
        *,
        cases: StrPath | None = None,
        on_failures: Choice | Mapping[str, Choice] | None = None,
    ) -> Export:
        """Write a gate of `checks` and the advisory file beside it, and return what was decided.

        `cases` is the file that the gate is to read, if not the study's own. `on_failures` settles
        checks that fail today: "known", "floor" or "strict", for all or by check id.

            study.export("exports/support.gate.yaml", checks, on_failures="floor")
        """
        return export(
            Path(path),
            checks,
            self._loaded,
            self.cases,
            self._all_scores(),
            cases=cases,
            on_failures=on_failures,
        )

    def _case(self, name: str) -> Case:
        if str(name) not in self._by_id:
            raise LlmgateError(f"no case has the id {name!r}")
        return self._by_id[str(name)]

    def _judges(self) -> dict[str, NamedJudge]:
        return dict(sorted((self._store.judges() | self._own_judges).items()))

    def _judge(self, judge: Judge | str) -> NamedJudge:
        if isinstance(judge, NamedJudge):
            return judge
        judges = self._judges()
        if judge not in judges:
            advice = nearest(str(judge), judges) if judges else "call study.judge(…) first"
            raise LlmgateError(f"no judge `{judge}` in this study; {advice}")
        return judges[str(judge)]

    def _all_scores(self) -> list[Scores]:
        cases = self.cases
        return [read_scores(self._store, judge, cases) for judge in self._judges().values()]
