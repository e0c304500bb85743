"""Refuse a recording that a gate would not reproduce, on this machine or another."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from ...cases.case import to_row
from ...checks.json_differences import Place, differences
from ...common.errors import DetailedError, LlmgateError, some
from ...common.jsontext import as_text, leaves
from ...common.secrets import PLACEHOLDER, is_stand_in
from ..project_files import project_top
from ..recipe import Recipe
from ..runner import Played, crash_error, safe_error, when
from .bodies import text_of
from .calls import CaseCalls
from .lacking import RecipeLacks
from .matching import Ignoring
from .passes import NOTHING_WRITTEN, ON_REPLAY, Run, calls_of
from .show_differences import from_nearest, shown
from .varying import is_shuffled, patterns_for, todays_dates

_RUNS = ("first run", "second run")
_STATE = "If it remembers something from case to case, record with --concurrency 1."


class Reproduction:
    def __init__(self, recipe: Recipe, first: Run) -> None:
        self._recipe, self._first, self._top = recipe, first, project_top(recipe)
        self._requests = Ignoring(recipe.replay.ignore)
        self._outputs = Ignoring(recipe.replay.ignore_in_outputs)

    def checked(self, second: Run, replay: Callable[[Mapping[str, CaseCalls]], Run]) -> Run:
        """What a gate will see. A case that failed in the first run stays as it was then."""
        self._refuse_differences(second)
        if any(call.raced for played in second.values() for call in played.traffic.calls):
            stored = {name: self._with_races_reversed(played) for name, played in second.items()}
            self._refuse_differences(replay(stored))
        self._refuse_vanished_calls(second)
        for played in second.values():
            self._refuse_what_differs_elsewhere(played)
        first = self._first
        return {n: first[n] if first[n].attempt.problem else now for n, now in second.items()}

    def _with_races_reversed(self, played: Played) -> CaseCalls:
        """In a gate, equal requests that are sent together may arrive in any order."""
        raced, stored = defaultdict(list), calls_of(played)
        for call in stored.calls:
            if call.raced:
                raced[self._requests.key(call.request)].append(call)
        calls = [
            replace(call, reply=raced[self._requests.key(call.request)].pop().reply)
            if call.raced
            else call
            for call in stored.calls
        ]
        return replace(stored, calls=calls)

    def _refuse_differences(self, second: Run) -> None:
        for name, again in second.items():
            first = self._first[name]
            if not first.attempt.problem and (refusal := self._refusal(first, again)):
                raise refusal

    def _refusal(self, first: Played, again: Played) -> LlmgateError | None:
        if again.traffic.missed:
            request, lacking = again.traffic.missed[0]
            if lacking:
                problem = (
                    f"{when(first)}, {request} had no credential in its header {some(lacking)}."
                )
                return RecipeLacks(safe_error(f"{problem} {ON_REPLAY} {NOTHING_WRITTEN}", []), {})
            found = from_nearest(request, again.traffic.unused, self._requests)
            what = f"{request} was not the same" if found else f"it also sent {request}"
            return self._not_repeatable(
                first, what, found, self._requests.counted(request), "ignore"
            )
        if again.attempt.problem:
            return RecipeLacks(crash_error(again, f"{ON_REPLAY} {NOTHING_WRITTEN}"), {})
        was, now = (self._outputs.masked(played.attempt.answer) for played in (first, again))
        if found := list(differences(was, now, exact=True)):
            return self._not_repeatable(
                first, "its output was not the same", found, now, "ignore_in_outputs"
            )
        has_own_stand_in = not (again.is_masked or is_stand_in(as_text(now)))
        if first.is_masked and has_own_stand_in:
            return LlmgateError(
                f"{when(first)}, the app put a secret in its output, and no check could tell from "
                f"the value that it has under `replay.env`. Fix the app, or make that value {PLACEHOLDER}. "
                f"{NOTHING_WRITTEN}"
            )
        return None

    def _refuse_vanished_calls(self, second: Run) -> None:
        """The first run has filled a cache on disk, which CI will not have."""
        key = self._requests.key
        made = {key(call.request) for each in second.values() for call in each.traffic.calls}
        for played in self._first.values():
            for call in () if played.attempt.problem else played.traffic.calls:
                if not call.during_function and key(call.request) not in made:
                    raise safe_error(
                        f"the app is not repeatable: run again {when(played)}, it did not send "
                        f"{call.request}. {NOTHING_WRITTEN}",
                        [
                            "It seems to keep a cache on disk, and a gate would test that cache and not the code.",
                            "Turn the cache off, as with a variable under `replay.env`.",
                        ],
                    )

    def _refuse_what_differs_elsewhere(self, played: Played) -> None:
        """A second run here cannot show the project's own path, or the date that a command sees."""
        replies = (text_of(call.reply) for call in played.traffic.calls)
        given = " ".join([as_text(to_row(played.case)), *replies])
        sides = {
            "ignore": (
                "a request",
                [self._requests.counted(call.request) for call in played.traffic.calls],
            ),
            "ignore_in_outputs": ("its output", self._outputs.masked(played.attempt.answer)),
        }
        # A short path such as /app may well be part of an address.
        folder = str(self._top) if len(self._top.parts) > 2 else None
        for key, (where, value) in sides.items():
            problem = f"the app is not repeatable: {when(played)}, {where} holds"
            for text in dict.fromkeys(leaves(value)):
                if folder and folder in text and folder not in given:
                    raise safe_error(
                        f"{problem} the path {folder}, which is different in CI. {NOTHING_WRITTEN}",
                        ["Use a path that is relative to the project."],
                    )
                for spelling, pattern in todays_dates(text) if self._recipe.keys.command else ():
                    if spelling not in given:
                        said = (
                            f"{problem} today's date, {spelling}, so the gate would fail tomorrow."
                        )
                        error = safe_error(f"{said} {NOTHING_WRITTEN}", [])
                        raise self._with_patterns(error, key, [pattern])

    def _not_repeatable(
        self, first: Played, what: str, found: list[Place], whole: object, key: str
    ) -> LlmgateError:
        problem = (
            f"the app is not repeatable: run again {when(first)} with the same replies, {what}."
        )
        error = safe_error(f"{problem} {NOTHING_WRITTEN}", shown(found, _RUNS))
        if any(call.raced for call in first.traffic.calls):
            advice = [
                "It sends equal requests at the same time, and either may get either reply.",
                "Make them differ, as with a `seed` for each, or sort the replies.",
            ]
        elif patterns := patterns_for(found, whole):
            return self._with_patterns(error, key, patterns)
        elif found and is_shuffled(found):
            advice = [
                "The same things came in another order. Sort them, or shuffle with a fixed seed."
            ]
        else:
            advice = [
                f"Make that part the same each time, or name it under `replay.{key}`.",
                _STATE,
            ]
        return RecipeLacks(error, {}, advice)

    def _with_patterns(self, error: DetailedError, key: str, patterns: list[str]) -> RecipeLacks:
        keys = {key: [*getattr(self._recipe.replay, key), *patterns]}
        return RecipeLacks(
            error, keys, [f"Do that only if the part under `{key}` does not matter."]
        )
