"""The check that an agent makes the calls that its task expects."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta

from ..cases.conversation import (
    CALL_COLUMNS,
    Call,
    MadeCall,
    Result,
    UnknownShape,
    name_fits,
    names_overlap,
    read_expected_calls,
    result_texts,
)
from ..common.errors import FieldError, LlmgateError
from ..common.jsontext import NotJson, as_data, show
from ..common.spec import Word
from .agents import Fault, refuse_bad_pattern
from .base import Ask, ValueCheck, doc
from .json_differences import Place, differences
from .pairing import most_pairs
from .patterns import searcher
from .tool_sequence import refuse_call_with_no_result, refuse_loose_failure
from .view import Spot, Unreadable, View

_MOST_NAMED = 3


class ExpectedCalls(ValueCheck, frozen=True, kw_only=True, tag="expected-calls"):
    """Its calls fit `value`, a list of `{name, arguments}`. An empty list allows no call.

    A call that failed does not stand for an expected call.
    Args:
        value: The expected calls, or a conversation that makes them. `*` in a name is a wildcard.
        match: "exact": these calls, in this order. "unordered": these calls, in any order.
            "in-order": these in this order, and others may come between. "at-least": these, and
            perhaps others. "at-most": none but these.
        arguments: "exact", "partial" (a call may have more than those expected) or "ignore".
        only: The tools to look at, among both the expected calls and those made. Default: all.
        skip_failed: With true, a call that failed is never an extra call. A regular expression
            does the same, and a call whose result matches it has failed too.

    Example:
        >>> check = lg.checks.ExpectedCalls(value=[{"name": "refund", "arguments": {"order": 7}}])
        >>> def reply(order):
        ...     call = {"name": "refund", "arguments": {"order": order}}
        ...     return {"role": "assistant", "tool_calls": [call]}
        >>> lg.assert_passes(reply(7), check)
        >>> lg.assert_passes(reply(8), check)
        Traceback (most recent call last):
        AssertionError: expected-calls: output calls refund with `order` = 8, not 7
    """

    _reads = tuple(CALL_COLUMNS)
    _reads_text = False

    value: Any = UNSET
    match: Annotated[
        Literal["exact", "unordered", "in-order", "at-least", "at-most"],
        doc("Whether order counts, and whether calls may be extra or missing."),
    ] = "unordered"
    arguments: Annotated[
        Literal["exact", "partial", "ignore"],
        doc("With `partial`, a call may have more arguments than those expected."),
    ] = "exact"
    only: Annotated[
        Annotated[list[Word], Meta(min_length=1)] | None,
        doc("The tools to look at, on both sides. Default: all."),
    ] = None
    skip_failed: Annotated[
        Word | bool | None,
        doc("Leaves out calls that failed, and with a pattern, those whose result matches it."),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.skip_failed in ("true", "false"):
            raise FieldError(
                "skip_failed",
                f"would search results for the word; in the gate file, write {self.skip_failed} without quotes",
            )
        if isinstance(self.skip_failed, str):
            refuse_bad_pattern("skip_failed", self.skip_failed)
        if self.value is not UNSET and _read(self.value) and not self._expected(self.value):
            raise FieldError("only", "leaves out every call of `value`; for no call, write []")

    def _tool_names(self) -> list[str]:
        expected = [] if self.value is UNSET else self._expected(self.value)
        return [*(self.only or ()), *(call.name for call in expected)]

    def _ask(self, value: Any) -> Ask:
        expected = self._expected(value)
        return lambda view: not self._faults(view, expected)

    def _reason(self, view: View, value: Any) -> str:
        faults = self._faults(view, self._expected(value))
        said = "; ".join(fault.words for fault in faults[:_MOST_NAMED])
        more = f"; and {len(faults) - _MOST_NAMED} more" if faults[_MOST_NAMED:] else ""
        return f"{view.name} {said or 'makes the calls that it must not'}{more}"

    def _spots(self, view: View, value: Any) -> list[Spot]:
        return [spot for f in self._faults(view, self._expected(value)) for spot in f.spots]

    def _expected(self, value: Any) -> list[Call]:
        calls = [call for call in _read(value) if self._looks_at(call.name)]
        bare = [call.name for call in calls if call.written is None]
        if bare and self.negate and self.arguments == "exact":
            raise LlmgateError(
                f"gives {bare[0]} no `arguments`, so a call with any would pass; "
                "give them, or set `arguments: ignore`"
            )
        return calls

    def _looks_at(self, name: str) -> bool:
        if self.only is None or any(name_fits(pattern, name) for pattern in self.only):
            return True
        if any(names_overlap(pattern, name) for pattern in self.only):
            raise LlmgateError(f"names {name}, which `only` covers in part; add it to `only`")
        return False

    def _faults(self, view: View, expected: list[Call]) -> list[Fault]:
        # An expected call that is out of sight counts as missing, which passes only if negated.
        sought = [call.name for call in expected] if self.negate else []
        found = view.made_calls(watched=[*(self.only or ()), *sought])
        seen = [made for made in found.calls if self._sees(made.call)]
        if self.negate and not self.skip_failed:  # What it must not do, it must not try.
            failed = [made for made in seen if made.was_denied]
        else:
            failed = [made for made in seen if made.failed or self._says_failed(made.result)]
            if not self.negate and self.match != "at-most":
                needed = (m for m in seen if any(m.call.is_named(call.name) for call in expected))
                refuse_call_with_no_result(view, needed)
            if seen:
                loose = found.loose_results
                refuse_loose_failure(view, (r for r in loose if r.failed or self._says_failed(r)))
        faults = _Comparison(self, expected, seen, failed).faults()
        if faults and self.negate and self.arguments != "ignore":
            _refuse_broken_arguments(view, [made for made in seen if made not in failed])
        return faults

    def _sees(self, call: Call) -> bool:
        if self.only is None or any(name_fits(pattern, call.name) for pattern in self.only):
            return True
        # An expected call has no server or alias, so it would be left out where this one is not.
        if other := next(filter(call.is_named, self.only), None):
            raise LlmgateError(f"`only` must name {call.name} as the call does, not as {other}")
        return False

    def _says_failed(self, result: Result | None) -> bool:
        if not isinstance(self.skip_failed, str) or result is None:
            return False
        return any(map(searcher(self.skip_failed), result_texts(result)))


def keeps_a_call(check: ExpectedCalls, value: Any) -> bool | None:
    """Whether `only` leaves any of the expected calls. None if no call was expected."""
    calls, patterns = _read(value), check.only or ["*"]
    if not calls:
        return None
    return any(name_fits(pattern, call.name) for pattern in patterns for call in calls)


class _Comparison:
    """One output's calls against those expected."""

    def __init__(
        self,
        check: ExpectedCalls,
        expected: list[Call],
        seen: list[MadeCall],
        failed: list[MadeCall],
    ) -> None:
        self._check, self._expected, self._seen, self._failed = check, expected, seen, failed
        self._made = [each for each in seen if each not in failed]
        self._found = [each.call.readable_arguments() for each in self._made]
        self._wanted = [call.arguments() for call in expected]
        # For each expected call, the positions of the calls that fit it.
        self._fitting = [
            [m for m in self._namesakes(e) if not any(self._wrong_arguments(m, e))]
            for e in range(len(expected))
        ]

    def _namesakes(self, e: int) -> list[int]:
        name = self._expected[e].name
        return [m for m, made in enumerate(self._made) if made.call.is_named(name)]

    def _wrong_arguments(self, m: int, e: int) -> Iterator[Place]:
        return self._against(self._found[m], e)

    def _against(self, arguments: Any, e: int) -> Iterator[Place]:
        """With `partial`, an object at any depth may have more keys. A list may not have more items."""
        if self._check.arguments != "ignore":
            for place in differences(self._wanted[e], arguments):
                is_extra_key = place.expected is UNSET and place.key is not None
                if not (is_extra_key and self._check.arguments == "partial"):
                    yield place

    def _is_a_try(self, failed: MadeCall) -> bool:
        """Whether it would have been an expected call that was still to be done.

        A second refund is an extra call, even if the tool refused it.
        """
        call, before = failed.call, self._seen[: self._seen.index(failed)]
        fitting = [
            e
            for e, expected in enumerate(self._expected)
            if call.is_named(expected.name) and not any(self._against(call.readable_arguments(), e))
        ]
        done = {m for e in fitting for m in self._fitting[e] if self._made[m] in before}
        return len(done) < len(fitting)

    def faults(self) -> list[Fault]:
        faults = list(self._unpaired())
        if not faults and self._check.match in ("exact", "in-order"):
            return list(self._out_of_order())
        return faults

    def _unpaired(self) -> Iterator[Fault]:
        match = self._check.match
        allows_missing = match == "at-most"
        allows_extra = match in ("at-least", "in-order") and bool(self._expected)
        fitting = list(map(set, self._fitting))
        pairs = most_pairs(len(fitting), len(self._made), lambda e, m: m in fitting[e], {})
        missing = [e for e in range(len(self._expected)) if e not in pairs]
        extra = sorted(set(range(len(self._made))).difference(pairs.values()))
        # A call to the right tool is reported as a wrong version of the nearest expected one.
        near = sorted(
            (len(list(self._wrong_arguments(m, e))), e, m)
            for e in missing
            for m in self._namesakes(e)
            if m in extra
        )
        for _, e, m in near:
            if e in missing and m in extra:
                missing.remove(e)
                extra.remove(m)
                yield self._differing(m, e)
        if not allows_missing:
            yield from map(self._missing, missing)
        if not allows_extra:
            yield from map(self._extra, extra)
        if not (allows_extra or self._check.skip_failed):
            stray = (m for m in self._failed if not (m.was_denied or self._is_a_try(m)))
            yield from map(_stray_failure, stray)

    def _out_of_order(self) -> Iterator[Fault]:
        """The earliest call that fits is always the best to take, as it leaves the most after it."""
        last = -1
        for e, fitting in enumerate(self._fitting):
            later = [m for m in fitting if m > last]
            if not later:
                early = self._made[fitting[-1]]
                words = f"must call {self._spelt(e)} after {self._spelt(e - 1)}"
                yield Fault(words, (Spot(early.place, "too early"),))
                return
            last = later[0]

    def _differing(self, m: int, e: int) -> Fault:
        made, found = self._made[m], list(self._wrong_arguments(m, e))
        named = ", and ".join(map(_wrong_argument, found[:_MOST_NAMED]))
        words = f"calls {made.call.name} {named}"
        if found[_MOST_NAMED:]:
            words += f", and {len(found) - _MOST_NAMED} more"
        if self._expected[e].written is None:
            words += " (to compare names alone, set `arguments: ignore`)"
        return Fault(words, (Spot(made.place, "wrong arguments", tuple(d.steps for d in found)),))

    def _missing(self, e: int) -> Fault:
        words = f"lacks the call {self._spelt(e)}"
        tries = [made for made in self._failed if made.call.is_named(self._expected[e].name)]
        if tries:
            words += ", as a call that failed does not count"
        return Fault(words, tuple(Spot(made.place, "failed") for made in tries))

    def _extra(self, m: int) -> Fault:
        made = self._made[m]
        words = f"makes the extra call {made.call.name} {show(self._found[m])}"
        return Fault(words, (Spot(made.place, "not expected"),))

    def _spelt(self, e: int) -> str:
        name, wanted = self._expected[e].name, self._wanted[e]
        return f"{name} {show(wanted)}" if wanted and self._check.arguments != "ignore" else name


def _wrong_argument(place: Place) -> str:
    name = f"`{place.name}`" if place.name else "the arguments"
    if place.found is UNSET:
        return f"without {name}, which must be {show(place.expected, 60)}"
    if place.expected is UNSET:
        return f"with {name} = {show(place.found, 60)}, which is not expected"
    return f"with {name} = {show(place.found, 60)}, not {show(place.expected, 60)}"


def _stray_failure(made: MadeCall) -> Fault:
    words = (
        f"tries the extra call {made.call.name} {show(made.call.readable_arguments())}, which failed "
        "(to allow that, set `skip_failed: true`)"
    )
    return Fault(words, (Spot(made.place, "not expected"),))


def _read(value: Any) -> list[Call]:
    try:
        return read_expected_calls(value if isinstance(value, str) else as_data(value))
    except UnknownShape as error:
        raise LlmgateError(f"cannot be read as calls: {error}") from None


def _refuse_broken_arguments(view: View, calls: list[MadeCall]) -> None:
    """They differ from any arguments, but that must not pass a negated check."""
    for made in calls:
        try:
            made.call.arguments()
        except NotJson as error:
            raise Unreadable(
                f"{view.name} calls {made.call.name} with arguments that are not JSON ({error})"
            ) from None
