"""What to tell someone who is about to gate on checks that may block a better model."""

from collections.abc import Mapping, Sequence

from ... import checks as kinds
from ...cases.case import Case
from ...checks.base import Check
from ...common.errors import LlmgateError, count, some
from ...gate.results import Results
from ...statistics.measures import Measure
from ...statistics.split import MODEL, Split, usual_split
from ..export.on_failures import OnFailures
from .swaps import Backtest, backtest

_OVERLAP = (kinds.Grounded, kinds.RougeN, kinds.Levenshtein)
_COUNTS = (
    kinds.WordCount,
    kinds.SentenceCount,
    kinds.LineCount,
    kinds.ParagraphCount,
    kinds.BulletCount,
    kinds.HeadingCount,
)
_PHRASES = (kinds.Contains, kinds.ContainsAny, kinds.ContainsAll, kinds.PhraseCount)


def is_on_wording(check: Check) -> bool:
    """Whether two right answers in different words may get different results from it."""
    if check.leak or check.column.casefold() != "output":
        return False
    if isinstance(check, kinds.Grounded):
        return check.unit != "urls"
    if isinstance(check, _PHRASES):
        return not check.value_from  # A case's own phrase is its right answer.
    if isinstance(check, kinds.Length):
        return check.path is None  # With a path it often counts a list's items.
    return isinstance(check, _OVERLAP + _COUNTS)


def has_several_models(split: Split | None) -> bool:
    """Variants that name no model may well differ in it."""
    if split is None:
        return False
    return len({str(model) for case in split.all_cases() if (model := case.get(MODEL))}) != 1


def swap_warnings(
    cases: Sequence[Case],
    checks: Sequence[Check],
    opinion: Measure | None,
    on_failures: OnFailures | Mapping[str, OnFailures] | None = None,
    known: Results | None = None,
) -> list[str]:
    """About the checks that would have blocked a harmless swap, and those that nothing has tested."""
    split, warnings = usual_split(cases), []
    untested = [check.id for check in checks if is_on_wording(check)]
    if split and checks:
        try:
            result = backtest(split, checks, opinion, on_failures, known)
        except LlmgateError as error:  # The gate's own cases may suit a check that these do not.
            warnings.append(f"The checks were not tried on swaps of the {split.by}: {error}.")
        else:
            blocking = [check.id for check in checks if result[check.id].harmless.count]
            warnings += [_blocks_harmless(result, name, split.by) for name in blocking]
            if has_several_models(split):
                untested = [name for name in untested if not result[name].harmless.total]
    if untested:
        warnings.append(
            f"Untested across models: {some(untested, 8)}. A check on wording measures a model's style, "
            "and may block a better model. Test it with study.backtest, on two models' labelled or judged outputs."
        )
    return warnings


def _blocks_harmless(result: Backtest, check: str, by: str) -> str:
    harmless, regressions = result[check].harmless, result[check].regressions
    blocked = [s for s in result.swaps if s["quality"] == "no worse" and check in s["blocked_by"]]
    example = max(blocked, key=lambda swap: swap["change"] or 0)
    caught = ""
    if regressions.total:
        caught = f" It catches {regressions.count:,} of {count(regressions.total, 'regression')}."
    return (
        f"Warning: {check} would have blocked {harmless.count:,} of "
        f"{count(harmless.total, 'harmless swap')} of the {by}, such as from {example['from']} "
        f"to {example['to']}.{caught}"
    )
