"""Put checks to cases."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from ..cases.case import Case
from ..cases.references import column_of, referenced
from ..common.errors import LlmgateError
from ..common.jsontext import NotJson, as_text, encode, parse, show
from ..common.secrets import PLACEHOLDER, find_secrets, mask, mask_parts
from .arguments import as_if_inline, asks_nothing, from_cell
from .base import Check, Flipped, Question, inline_value, other_columns, reach_of
from .expected_calls import ExpectedCalls, keeps_a_call
from .leaks import NoLeak
from .paths import Steps, compile_path
from .view import Reach, Unreadable, View

Selection = tuple[str, str | None, bool, Reach]  # A column, a path, `strip_fence` and a reach.
Views = dict[tuple[Any, ...], list[View]]


class Miss(NamedTuple):
    """How a case did not pass: a wrong answer, none, no output to ask about, or a fault in the check."""

    kind: Literal["wrong", "unreadable", "crash", "error"]
    reason: str
    flipped: bool = False  # The error is that the check gave two answers.
    steps: Steps = ()  # Where in the cell's JSON a wrong answer is at fault.


CRASH = Miss("crash", "there is no output: the app crashed")
_MASKED = Miss("unreadable", "it held a secret, which was replaced, so the check cannot read it")


class Evaluator:
    """A check made ready to run on many cases. Its `value_file` must have been read."""

    __slots__ = ("_for_cell", "_source", "check", "demands", "fixed", "negate", "place", "warnings")

    def __init__(self, check: Check) -> None:
        self.check, self.negate = check, check.negate
        reach = reach_of(check) if check.path is None else "answer"
        self.place: Selection = check.column.casefold(), check.path, check.strip_fence, reach
        self._source: str = getattr(check, "value_from", None) or ""
        self.fixed = None if self._source else Question(check, inline_value(check))
        # Faults in the arguments seen so far, which do not stop the check from running.
        self.warnings = set(self.fixed.warnings if self.fixed else ())
        # For the arguments seen so far: whether each could fail an output, as `[]` may not.
        self.demands: set[bool] = set()
        self._for_cell = lru_cache(maxsize=256)(self._question_from)

    def try_on(self, cases: Sequence[Case], views: list[Views]) -> list[Miss | None]:
        """For trying many checks on cases whose `views` the caller keeps.

        A wrong answer gets no reason, which would cost more than the check. No secret is masked.
        """
        return [found.get(self) for found in _unhidden([self], cases, views, explain=False)]

    def question(self, case: Case) -> Question:
        """The question that the argument in this case's cell makes."""
        try:
            cell = referenced(case, self._source)
            is_part = column_of(case, self._source) != self._source
            return self._for_cell(cell if type(cell) is str else encode(cell), is_part)
        except LlmgateError as error:
            raise LlmgateError(
                f"its `{self._source}` cell, named by `value_from`, {error}"
            ) from None

    def miss_from(self, error: BaseException) -> Miss:
        if isinstance(error, Unreadable):
            unshown = f"{self.check.path or self.check.column} could not be read (not shown)"
            return Miss("unreadable", unshown if self.check.leak else str(error))
        if isinstance(error, LlmgateError):
            return Miss("error", str(error), isinstance(error, Flipped))
        return Miss("error", f"the check crashed with {type(error).__name__}: {error}")

    def _question_from(self, cell: str | bytes, is_part: bool) -> Question:
        written = cell if isinstance(cell, str) else parse(cell.decode())
        value = from_cell(type(self.check), written)
        question = Question(as_if_inline(self.check) if is_part else self.check, value)
        if not isinstance(self.check, ExpectedCalls):
            self.demands.add(not asks_nothing(self.check, value))
        elif (is_kept := keeps_a_call(self.check, value)) is not None:
            self.demands.add(is_kept)
        self.warnings.update(question.warnings)
        return question


Misses = dict[Evaluator, Miss]
IsShown = Callable[[Case, Evaluator, Miss], bool]


def _unhidden(
    evaluators: Sequence[Evaluator],
    cases: Sequence[Case],
    views: list[Views],
    *,
    explain: bool = True,
) -> list[Misses]:
    """The gate's innermost loop. One check goes over all the cases, so its code stays in the cache."""
    found: list[Misses] = [{} for _ in cases]
    by_place: dict[Selection, list[list[View] | None]] = {}
    for evaluator in evaluators:
        place, fixed, negate = evaluator.place, evaluator.fixed, evaluator.negate
        selected = by_place.setdefault(place, [None] * len(cases))
        for n, case in enumerate(cases):
            try:
                question = fixed or evaluator.question(case)
                if (here := selected[n]) is None:
                    here = selected[n] = views[n].get(place) or reached(case, place, views[n])
                for view in here:
                    if question.ask(view) == negate:
                        reason, steps = question.fault(view) if explain else ("", ())
                        found[n][evaluator] = Miss("wrong", reason, steps=steps)
                        break
            except (Exception, SystemExit) as error:
                found[n][evaluator] = evaluator.miss_from(error)
    return found


def misses(
    evaluators: Sequence[Evaluator], cases: Sequence[Case], is_shown: IsShown | None = None
) -> list[Misses]:
    """For each case, the checks that it does not pass. The caller has dealt with `when` and crashes.

    Masking secrets takes longer than most checks. So if `is_shown` says that nobody will see any of
    a case's reasons, they are left empty instead.
    """
    every = _unhidden(evaluators, cases, [{} for _ in cases])
    for evaluator in filter(_may_look_for_a_secret, evaluators):
        for found, case in zip(every, cases, strict=True):
            if PLACEHOLDER in as_text(case.get(evaluator.check.column)):
                found.setdefault(evaluator, _MASKED)
    return [
        found and _hidden(found, case, is_shown) for found, case in zip(every, cases, strict=True)
    ]


def _may_look_for_a_secret(evaluator: Evaluator) -> bool:
    """And would not know a stand-in for one, as `no-leak` does."""
    check = evaluator.check
    return check.negate or (check.leak and not isinstance(check, NoLeak))


def _hidden(found: Misses, case: Case, is_shown: IsShown | None) -> Misses:
    if is_shown and not any(is_shown(case, *pair) for pair in found.items()):
        return {e: m._replace(reason="") for e, m in found.items()}
    # What one check found to be a leak, another must not quote.
    if any(evaluator.check.leak for evaluator in found):
        hidden = "failed; not shown, as the case may hold a leak"
        return {e: m if e.check.leak else m._replace(reason=hidden) for e, m in found.items()}
    return _masked(found, case)


def _masked(found: Misses, case: Case) -> Misses:
    """A reason goes into CI's log, so it shows no secret, whether or not a check looks for one."""
    columns = {name for e in found for name in (e.check.column, *other_columns(e.check))}
    cells = (case.get(name) for name in sorted(columns - {"contexts", "tools"}))
    quotable = [as_text(cell) for cell in cells if cell is not None]
    secrets = [secret for text in quotable for secret in find_secrets(text)]
    reasons = {e: mask_parts(m.reason, secrets) if secrets else m.reason for e, m in found.items()}
    # A reason may also quote the check's own value, or a passage.
    return {e: m._replace(reason=mask(reasons[e], ["email"])) for e, m in found.items()}


def miss(check: Check, case: Case) -> Miss | None:
    evaluator = Evaluator(check)
    return CRASH if case.output is None else misses([evaluator], [case])[0].get(evaluator)


def reached(case: Case, place: Selection, views: Views) -> list[View]:
    """The values at a place, with the other texts of a conversation that the check must pass."""
    column, path, strip, reach = place
    found = select_shared(case, column, path, strip, views)
    if path is None and (found[0].conversation or reach == "everything" or found[0].text == ""):
        found = found[0].within(reach)
    views[place] = found
    return found


def select(case: Case, column: str, path: str | None, *, strip_fence: bool = False) -> list[View]:
    """The values at a place in the case; raises Unreadable."""
    return select_shared(case, column, path, strip_fence, {})


def select_shared(
    case: Case, column: str, path: str | None, strip: bool, views: Views
) -> list[View]:
    """`views` keeps them for the next check."""
    if found := views.get((column, path, strip)):
        return found
    if path is not None:
        [whole] = select_shared(case, column, None, strip, views)
        try:
            selected = compile_path(path)(whole.root(path))
        except NotJson as error:
            raise Unreadable(str(error)) from None
        if not selected:
            searched = show(whole.root(path)) if whole.conversation else whole.quoted()
            raise Unreadable(f"{path} selects nothing in {searched}")
        found = [View(case, name, value, steps) for name, steps, value in selected]
    elif strip:
        [whole] = select_shared(case, column, None, False, views)
        found = [whole.unfenced()]
    elif (cell := case.get(column)) is None:
        raise Unreadable(f"the case has no `{column}`")
    else:
        found = [View(case, column, cell)]
    views[column, path, strip] = found
    return found
