"""What a change did to the outputs. The new checks judge both recordings, so only the outputs differ."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..cases.case import Case
from ..cases.conversation import calls_as_text, trace_as_text, transcript
from ..cases.inputs import case_pairs, shared_inputs
from ..cases.traffic import TRACE
from ..checks.evaluate import Miss
from ..common.jsontext import Row, as_text, same
from ..common.secrets import mask, mask_quoting
from ..gate.check_result import pass_rate
from ..gate.results import Results, run_checks
from .version import Version

HIDDEN = "(not shown, as it may hold a leak)"


class Output(NamedTuple):
    """One side of a pair. Whatever is shown of it goes through here, so that no leak is."""

    case: Case
    misses: dict[str, Miss]  # By check.
    is_hidden: bool
    has_unchecked_leak: bool  # The new checks miss it, so their reasons may quote it.

    def reason(self, check: str) -> str:
        return HIDDEN if self.has_unchecked_leak else mask(self.misses[check].reason)

    def text(self) -> str:
        if self.case.output is None:
            return "(no output)"
        return HIDDEN if self.is_hidden else mask(transcript(self.case.output))

    def trace(self) -> str:
        return self._traced(trace_as_text)

    def tool_calls(self) -> str:
        return self._traced(calls_as_text)

    def _traced(self, as_words: Callable[[list[Row]], str]) -> str:
        words = as_words(self.messages())
        return HIDDEN if words and self.is_hidden else mask(words)

    def quoting(self, words: str) -> str:
        """Words that may quote it, such as a judge's reason."""
        if self.is_hidden:
            return HIDDEN
        return mask_quoting(words, as_text([self.case.input, self.case.output, self.messages()]))

    def messages(self) -> list[Row]:
        """Those of its trace, to compare and not to show."""
        return self.case.traffic[TRACE] if self.case.traffic else []


class OutputPair(NamedTuple):
    old: Output | None  # None for a new case.
    new: Output

    @property
    def is_changed(self) -> bool:
        return self.old is not None and not same(self.old.case.output, self.new.case.output)

    @property
    def calls_other_tools(self) -> bool:
        """Whether the traces differ in their tool calls, which the outputs need not show."""
        if not (self.old and self.old.case.traffic and self.new.case.traffic):
            return False
        return calls_as_text(self.old.messages()) != calls_as_text(self.new.messages())

    @property
    def broken(self) -> dict[str, str]:
        """The checks that it newly fails, with their reasons."""
        before = self.old.misses if self.old else {}
        return {c: self.new.reason(c) for c in self.new.misses if c not in before}

    @property
    def mended(self) -> dict[str, str]:
        if not self.old:
            return {}
        return {c: self.old.reason(c) for c in self.old.misses if c not in self.new.misses}

    def old_text(self) -> str:
        return self.old.text() if self.old else "(no such case)"


class OutputChanges(NamedTuple):
    rates: list[tuple[str, str, str]]  # Each check, before and after.
    pairs: list[OutputPair]  # One for each new case.

    @property
    def changed(self) -> int:
        return sum(pair.is_changed for pair in self.pairs)


def output_changes(old: Version, new: Version) -> OutputChanges:
    before, after = (run_checks(new.checks, version.cases.values()) for version in (old, new))
    # A check for leaks that this change removes still says what must not be shown.
    leaks = {check.id for check in new.checks if check.leak}
    dropped = [check for check in old.checks if check.leak and check not in new.checks]

    def outputs(results: Results) -> dict[str, Output]:
        misses, unchecked = results.by_case(), run_checks(dropped, results.cases).by_case()
        return {
            case.id: Output(
                case, misses[n], n in unchecked or bool(leaks & misses[n].keys()), n in unchecked
            )
            for n, case in enumerate(results.cases)
        }

    return OutputChanges(
        [(name, _rate(before, name), _rate(after, name)) for name in after],
        list(_paired(outputs(before), outputs(after))),
    )


def _paired(old: dict[str, Output], new: dict[str, Output]) -> Iterator[OutputPair]:
    """By id. Cases whose ids changed, as with another number of samples, go by their input."""
    gone = [output.case for name, output in old.items() if name not in new]
    added = [output.case for name, output in new.items() if name not in old]
    partners = {
        now.id: was.id for cases in shared_inputs(gone, added) for was, now in case_pairs(*cases)
    }
    for name, output in new.items():
        yield OutputPair(old.get(partners.get(name, name)), output)


def _rate(results: Results, check: str) -> str:
    total = len(results.columns[check].applied)
    passed = total - len(results.columns[check].misses)
    return f"{passed:,} of {total:,} ({pass_rate(passed, total)})" if total else "no cases"
