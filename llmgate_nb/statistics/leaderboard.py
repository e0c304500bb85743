"""Variants side by side: which is best, which cannot be told from it, and what each costs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from ..cases.case import Case
from ..common.errors import LlmgateError, count, nearest, some
from ..common.jsontext import Row, fingerprint
from .estimate import FEW_UNMEASURED, TAIL, Estimate
from .measures import (
    CHECKS,
    Measure,
    Scores,
    best_covered,
    difference,
    of_checks,
    pass_rate,
    scores_by_variant,
)
from .outcomes import Outcome
from .prices import Prices, given_prices, prices_of
from .result import EstimateTable
from .usage import UsageFigures, dollars_for_thousand, models_in, usage_figures, usage_in_columns
from .variants import Variants

Ruling = Literal["best", "not clearly worse", "worse", "incomplete"]
_USAGE = ("input_tokens", "output_tokens", "cost", "median_ms", "p95_ms")
_OWN_COLUMNS = ("ruling", "crashes", "unmeasured", *_USAGE)


class Score(Struct, frozen=True, kw_only=True):
    """One variant by one measure. A judge's repeats can pass an output in part."""

    rate: Estimate  # Its `total` is the number of inputs.
    passed: float
    outputs: int
    unmeasured: int  # Outputs with no label or judgement, and inputs with no output.
    difference: Estimate  # This variant less the best one.


class Standing(Struct, frozen=True, kw_only=True):
    """One row. `scores` has each measure by name. Tokens and dollars are means for one output."""

    variant: str
    ruling: Ruling
    scores: dict[str, Score]
    crashes: int
    input_tokens: float | None
    output_tokens: float | None
    cost: float | None
    median_ms: float | None
    p95_ms: float | None


class Measures(NamedTuple):
    target: Measure  # The one that ranks.
    others: list[Measure]


def measures_for(
    cases: Sequence[Case],
    opinions: Sequence[Measure],
    results: Mapping[str, list[Outcome]],
    target: Measure | Literal["checks"] | None,
) -> Measures:
    """`opinions` are the labels and the judges, and `results` those of the checks."""
    if idle := [name for name, applied in results.items() if not applied]:
        raise LlmgateError(f"the `when` of check `{idle[0]}` matches no case")
    checks = [of_checks(name, {name: results[name]}, cases) for name in results]
    if len(checks) > 1:
        checks.insert(0, of_checks(CHECKS, results, cases))
    if target is None:
        target = best_covered(opinions, cases)
    if target is None or target == "checks":
        if not checks:
            raise LlmgateError(
                "there is nothing to rank by; label some cases, run a judge, or pass checks=[…]"
            )
        target = checks[0]
    others = [measure for measure in (*opinions, *checks) if measure.scores and measure != target]
    return Measures(target, others)


class Leaderboard(EstimateTable):
    """A row for each variant, the best first. `leaderboard[NAME]` gives one.

    `best` is the name of the variant with the highest pass rate by the measure `target`.
    `contenders` lists it, and those that are not clearly worse.
    """

    def __init__(self, variants: Variants, measures: Measures, prices: Prices) -> None:
        self._variants, self._target = variants, measures.target
        scores = _scores_by_column(variants, measures)
        self.by, self.target = variants.by, next(iter(scores))
        ranking = scores[self.target]
        order = sorted(ranking, key=lambda name: -sum(s.least for s in ranking[name].values()))
        self.best = order[0]
        # The best was picked from the same data, so any two variants could have been compared,
        # either way round. Each of those comparisons gets an equal share of the 5%.
        tail = 2 * TAIL / (len(order) * (len(order) - 1))
        self._usage = _usage(variants, prices)
        self._rows_by_name = {}
        for name in order:
            own = {
                column: _score(each[name], each[self.best], tail) for column, each in scores.items()
            }
            self._rows_by_name[name] = Standing(
                variant=name,
                ruling=_ruling(own[self.target], is_best=name == self.best),
                scores=own,
                crashes=sum(case.output is None for case in variants.outputs(name)),
                **{figure: getattr(self._usage[name], figure) for figure in _USAGE},
            )
        self.contenders = [r.variant for r in self if r.ruling in ("best", "not clearly worse")]

    def __getitem__(self, variant: str) -> Standing:
        if variant not in self._rows_by_name:
            advice = nearest(str(variant), self._rows_by_name)
            raise LlmgateError(f"no {self.by} `{variant}`; {advice}")
        return self._rows_by_name[variant]

    def __iter__(self) -> Iterator[Standing]:
        return iter(self._rows_by_name.values())

    def __len__(self) -> int:
        return len(self._rows_by_name)

    def _entries(self) -> list[Row]:
        entries = []
        for row in self:
            entry: Row = {self.by: row.variant, "ruling": row.ruling}
            for name, score in row.scores.items():
                entry |= {
                    name: score.rate,
                    f"{name}_passed": score.passed,
                    f"{name}_outputs": score.outputs,
                    f"{name}_unmeasured": score.unmeasured,
                    f"{name}_difference": score.difference,
                }
            entries.append(entry | {name: getattr(row, name) for name in ("crashes", *_USAGE)})
        return entries

    def _shown(self) -> list[Row]:
        return shown_rows(self)

    def _notes(self) -> list[str]:
        inputs = count(self[self.best].scores[self.target].rate.total, "input")
        notes = [
            f"Ranked by {ranked_by(self)}, on {inputs}. {self._conclusion()}",
            "The intervals against the best allow for comparing every pair: "
            "equal variants are told apart at most 5% of the time.",
        ]
        if gaps := [r.variant for r in self if any(s.unmeasured for s in r.scores.values())]:
            notes.append(
                "A missing output, label or judgement has not passed, and widens the interval. "
                f"Record, label or judge the rest of {some(gaps)}."
            )
        if unpriced := _unpriced(self._usage):
            notes.append(
                f"No price is known for {some(unpriced, 3)}. Give dollars for a million tokens in and "
                f"out: prices={{{unpriced[0]!r}: (IN, OUT)}}."
            )
        return notes + _twins(self._variants) + self._variants.remarks()

    def _conclusion(self) -> str:
        if self[self.best].ruling == "incomplete":
            return f"{self.best} leads, but too many of its outputs are not measured."
        if others := self.contenders[1:]:
            return f"Not clearly different from {self.best}: {some(others, 4)}."
        if any(row.ruling == "incomplete" for row in self):
            return f"{self.best} leads, but others are incomplete."
        return f"{self.best} is better than each of the others."


def ranked_by(board: Leaderboard) -> str:
    return board._target.title


def shown_rows(board: Leaderboard) -> list[Row]:
    """The table in words. A column that is empty for every variant holds None."""
    rows = []
    for row in board:
        target = row.scores[board.target]
        shown: Row = {
            board.by: row.variant,
            "ruling": row.ruling,
            board.target: _passed(target),
            "against the best": "" if row.variant == board.best else _points(target.difference),
        }
        shown |= {name: _passed(row.scores[name]) for name in row.scores if name != board.target}
        shown["crashes"] = row.crashes if any(other.crashes for other in board) else None
        for title, figure, words in (
            ("tokens in", "input_tokens", "{:,.0f}".format),
            ("tokens out", "output_tokens", "{:,.0f}".format),
            ("cost of 1,000", "cost", dollars_for_thousand),
            ("median ms", "median_ms", "{:,.0f}".format),
            ("p95 ms", "p95_ms", "{:,.0f}".format),
        ):
            if (value := getattr(row, figure)) is not None:
                shown[title] = words(value)
            else:
                others_have_it = any(getattr(other, figure) is not None for other in board)
                shown[title] = "unknown" if others_have_it else None
        rows.append(shown)
    return rows


def _passed(score: Score) -> str:
    gap = f", {score.unmeasured:,} missing" if score.unmeasured else ""
    return f"{score.rate.value:.1%} of {score.outputs:,}{gap}"


def _points(gap: Estimate) -> str:
    value, low, high = (100 * (share or 0) for share in (gap.value, gap.low, gap.high))
    return f"{value:+.1f} ({low:+.1f} to {high:+.1f})"


def _scores_by_column(variants: Variants, measures: Measures) -> dict[str, dict[str, Scores]]:
    """The target comes first."""
    found: dict[str, dict[str, Scores]] = {}
    for measure in (measures.target, *measures.others):
        scores = scores_by_variant(variants, measure, variants.shared)
        if any(case.id in measure.scores for name in scores for case in variants.outputs(name)):
            is_taken = measure.name in (*found, variants.by, *_OWN_COLUMNS)
            column = f"{measure.name} ({measure.kind})" if is_taken else measure.name
            if any(scores.values()):
                found[column] = scores
        if not found:
            raise LlmgateError(
                f"no output for the shared inputs is measured by {measure.title}; "
                "label or judge some, or name another `target`"
            )
    return found


def _score(scores: Scores, best: Scores, tail: float) -> Score:
    return Score(
        rate=pass_rate(scores),
        passed=sum(score.passed for score in scores.values()),
        outputs=sum(score.outputs for score in scores.values()),
        unmeasured=sum(score.unmeasured for score in scores.values()),
        difference=difference(scores, best, tail),
    )


def _ruling(score: Score, *, is_best: bool) -> Ruling:
    if score.difference.high < 0:
        return "worse"
    if score.unmeasured > FEW_UNMEASURED * score.outputs:
        return "incomplete"
    return "best" if is_best else "not clearly worse"


def _usage(variants: Variants, prices: Prices) -> dict[str, UsageFigures]:
    """Over the outputs that there are: a crash is neither quick nor free."""
    outputs = {
        name: [usage_in_columns(c) for c in variants.outputs(name) if c.output is not None]
        for name in variants.cases
    }
    every = [output for each in outputs.values() for output in each]
    counted = [o for o in every if any(call.input_tokens is not None for call in o.calls)]
    known = prices_of(models_in(counted), given_prices(prices))
    return {name: usage_figures(each, known) for name, each in outputs.items()}


def _unpriced(usage: Mapping[str, UsageFigures]) -> list[str]:
    counted = [figures for figures in usage.values() if figures.input_tokens is not None]
    return sorted({model for figures in counted for model in figures.unpriced})


def _twins(variants: Variants) -> list[str]:
    """An app that does not read a variant's setting gives the same outputs again."""
    alike = defaultdict(list)
    for name in variants.cases:
        alike[fingerprint([case.output for case in variants.outputs(name)])].append(name)
    return [f"These gave the very same outputs: {some(n)}." for n in alike.values() if len(n) > 1]
