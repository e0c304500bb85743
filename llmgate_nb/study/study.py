"""The front of a study. Each thing that it does lives in its own module."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from ..cases.case import Case
from ..cases.columns import read_label
from ..cases.loaded import Cases
from ..checks.base import Check
from ..common.errors import LlmgateError, count, nearest
from ..common.files import StrPath, naming
from ..common.table import Rows
from ..integrations.load import load
from ..integrations.tables import plain
from ..judges.base import Judge, NamedJudge
from ..statistics import compare
from ..statistics.accuracy import Accuracy
from ..statistics.agreement import Agreement, agreement, column_ratings
from ..statistics.compare import Comparison
from ..statistics.evidence import Evidence, evaluate
from ..statistics.failure_rate import FailureRate, failure_rate
from ..statistics.outcomes import ready
from ..statistics.queue_risk import QueueRisk
from ..statistics.scores import Scores, read_scores
from ..statistics.stability import Stability, stability
from ..statistics.target import Target, by_judge, by_labels
from .export.export import prepare
from .export.on_failures import OnFailures
from .export.report import Export
from .judging.importing import add_judgements
from .judging.plan import Judging, Prices, judge_cases, only_judges
from .judging.to_phoenix import annotate
from .promote import promote
from .storage import labels
from .storage.judgements import Store
from .storage.labels import Label
from .strength import Strength
from .suggest.report import Suggestions
from .suggest.suggest import suggest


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
        self._state: Any = None  # What the workbench's views share.

    def __repr__(self) -> str:
        judges = ", ".join(self._judges()) or "none yet"
        labelled = sum(case.label is not None for case in self.cases)
        return f"Study {self._folder.name}: {count(len(self._loaded), 'case')}, {labelled:,} labelled; judges: {judges}"

    @property
    def cases(self) -> Cases:
        """The cases, with the latest labels and corrected answers in place."""
        return Cases(labels.applied(self._loaded, labels.read(self._labels)))

    def judge(
        self,
        *judges: Judge,
        repeats: int = 1,
        concurrency: int | None = None,
        max_calls: int | None = None,
        prices: Prices | None = None,
        scheduler: str | None = None,
    ) -> Judging:
        """Have each judge answer each case `repeats` times, and return what that took.

        Only what is not stored yet is asked. `max_calls` caps the requests, retries among them.
        `prices` gives a model's price for a million tokens in and out. `scheduler` is a Dask cluster's address.

            study.judge(helpful, repeats=5, max_calls=2000, prices={"gpt-4.1-mini": (0.4, 1.6)})
        """
        named = only_judges(judges)
        self._own_judges |= {judge.id: judge for judge in named}
        return judge_cases(
            self._store,
            named,
            self.cases,
            repeats=repeats,
            concurrency=concurrency,
            max_calls=max_calls,
            prices=prices or {},
            scheduler=scheduler,
        )

    def add_judgements(
        self, source: Any, *, threshold: float | Mapping[str, float] | None = None
    ) -> Rows:
        """Store judgements made elsewhere, from a file or a DataFrame, and return a row for each judge.

        The columns are `id`, `judge`, `repeat` and `score`, and optionally `variant`, `choice`,
        `status` and `reason`. `threshold` is the lowest passing score, for all or by judge.
        Results of DeepEval, RAGAS, Phoenix and MLflow are read as they are; in a list, each is a repeat.

            study.add_judgements("scores.csv", threshold=4)
        """
        judges, summary = add_judgements(
            self._store, self._judges(), self._by_id, source, threshold
        )
        self._own_judges |= {judge.id: judge for judge in judges}
        return summary

    def judgements(self, *, judge: Judge | str | None = None, case: str | None = None) -> Rows:
        """A row for each judgement, failed ones too, with its exact prompt and reply."""
        cases = [c for c in self.cases if case is None or c.id == self._case(case).id]
        judges = self._judges().values() if judge is None else [self._judge(judge)]
        return Rows(
            row for j in judges for row in read_scores(self._store, j, cases, whole=True).rows()
        )

    def to_phoenix(self, client: Any = None) -> Rows:
        """Write each judge's mean score and verdict on the span that each case came from.

        Returns a row of counts for each judge. `client` is by default `phoenix.client.Client()`.

            study.to_phoenix(Client(base_url="http://localhost:6006"))
        """
        return annotate(self._all_scores(), client)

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
        labels.append(self._labels, new)

    def labels(self) -> Rows:
        """A row for each case labelled in this study; `stale` if the case has changed since."""
        return Rows(labels.rows(self._loaded, labels.read(self._labels)))

    def stability(self) -> Stability:
        """For each judge, whether and where its repeats disagree.

        study.stability()["helpful"].flips
        """
        return stability(self._all_scores())

    def queue_risk(self, judge: Judge | str, threshold: float) -> QueueRisk:
        """How often a gate on this judge's mean score would block an unchanged commit.

        study.queue_risk("helpful", 0.85).risk
        """
        return QueueRisk(read_scores(self._store, self._judge(judge), self.cases), threshold)

    def agreement(self, *, score_column: str | None = None) -> Agreement:
        """Each judge against the labels, and against their scores or those in `score_column`.

        study.agreement()["helpful"].true_negative_rate
        """
        cases = self.cases
        ratings = column_ratings(cases, score_column) if score_column else {}
        ratings |= {
            name: label.score for name, label in self._current().items() if label.score is not None
        }
        return agreement(self._all_scores(), cases, ratings, self._label_remarks())

    def failure_rate(self, *, assume_random: bool = False) -> FailureRate:
        """The share of bad outputs: each judge's count, corrected by labels that were drawn at random.

        study.failure_rate()["helpful"].estimate
        """
        drawn = labels.draws(self._loaded, labels.read(self._labels))
        return failure_rate(self._all_scores(), drawn, assume_random, self._label_remarks())

    def accuracy(self, path: str | None = None) -> Accuracy:
        """The output, or its value at a JSONPath, against `expected`: precision and recall by class.

        study.accuracy("$.category").confusion
        """
        return Accuracy(self.cases, path)

    def compare(self, other: Any, *, checks: Iterable[Check] = ()) -> Comparison:
        """How pass rates change from this study to `other`, by each judge, each check and the labels.

        `other` is a Study, or cases whose judgements are in this study's folder.

            study.compare(lg.load("recordings/new.jsonl"), checks=checks).changed
        """
        other = other if isinstance(other, Study) else Study(self._folder, other)
        before, after = self.cases, other.cases
        measures = [
            compare.by_judge(
                read_scores(self._store, judge, before), read_scores(other._store, judge, after)
            )
            for judge in (other._judges() | self._judges()).values()
        ]
        measures += compare.by_checks(ready(checks), before, after)
        return Comparison(before, after, [*measures, compare.by_labels(before, after)])

    def suggest(
        self,
        *,
        target: Judge | str | None = None,
        max_false_fail_rate: float = 0.05,
        max_checks: int = 8,
        seed: int = 0,
    ) -> Suggestions:
        """A list of checks that catch the bad cases, which shows as their held-out evidence.

        Bad is what the labels say, or the majority of the judge `target`. `max_false_fail_rate` is
        the share of good outputs that the checks may fail. `seed` deals the folds.

            study.export("exports/support.gate.yaml", study.suggest(), on_failures="floor")
        """
        return suggest(self.cases, self._target(target), max_false_fail_rate, max_checks, seed)

    def evaluate(
        self,
        checks: Iterable[Check],
        *,
        target: Judge | str | None = None,
        max_false_fail_rate: float = 0.05,
    ) -> Evidence:
        """What your own checks catch and falsely fail, in the table that `suggest` gives.

        study.evaluate(checks).missed
        """
        return evaluate(ready(checks), self._target(target), max_false_fail_rate)

    def strength(self, checks: Iterable[Check]) -> Strength:
        """Damage good outputs in the ways that apps fail, and return what the checks let through.

        study.strength(checks).let_through
        """
        return Strength(ready(checks), self.cases)

    def export(
        self,
        path: StrPath,
        checks: Iterable[Check],
        *,
        cases: StrPath | None = None,
        recording: StrPath | None = None,
        on_failures: OnFailures | Mapping[str, OnFailures] | None = None,
    ) -> Export:
        """Write a gate of `checks` and the advisory file beside it, and return what was decided.

        `cases` is the file that the gate is to read, if not the study's own. `recording` is their
        recipe, if it does not lie beside them. `on_failures` settles checks that fail today:
        "known", "floor" or "strict", for all or by check id.

            study.export("exports/support.gate.yaml", checks, on_failures="floor")
        """
        export = self._prepare(path, checks, on_failures, cases, recording)
        export._write()
        print(export._summary())
        return export

    def promote(self, ids: Iterable[str], inputs: StrPath) -> list[str]:
        """Add these cases, without their outputs, to a recipe's file of inputs, and return their ids there.

        An input that the file has already is left out.

            study.promote(["t-017"], "recordings/support.inputs.jsonl")
        """
        wanted = {self._case(name).id for name in ([ids] if isinstance(ids, str) else ids)}
        return promote([case for case in self.cases if case.id in wanted], Path(inputs))

    def _prepare(
        self,
        path: StrPath,
        checks: Iterable[Check],
        on_failures: OnFailures | Mapping[str, OnFailures] | None,
        cases: StrPath | None = None,
        recipe: StrPath | None = None,
    ) -> Export:
        return prepare(
            Path(path),
            checks,
            self._loaded,
            self.cases,
            self._all_scores(),
            cases=cases,
            recipe=recipe,
            on_failures=on_failures,
        )

    def _case(self, name: str) -> Case:
        if str(name) not in self._by_id:
            raise LlmgateError(f"no case has the id {name!r}")
        return self._by_id[str(name)]

    def _current(self) -> dict[str, Label]:
        return labels.current(self._loaded, labels.read(self._labels))

    def _label_remarks(self) -> list[str]:
        by_model = sum(label.source == "model" for label in self._current().values())
        return [f"Made by a model, not a person: {count(by_model, 'label')}."] if by_model else []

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

    def _target(self, target: Judge | str | None) -> Target:
        if target is None or (target in ("label", "labels") and target not in self._judges()):
            return by_labels(self.cases, self._label_remarks())
        return by_judge(read_scores(self._store, self._judge(target), self.cases))

    def _all_scores(self) -> list[Scores]:
        cases = self.cases
        return [read_scores(self._store, judge, cases) for judge in self._judges().values()]
