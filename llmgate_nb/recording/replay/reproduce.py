"""Before a recording is written, replay it as a gate would, and refuse one that differs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...cases.case import to_row
from ...common.errors import LlmgateError, some
from ...common.files import relative
from ...common.jsontext import as_text, leaves
from ..project_files import ignored_by_git, project_top
from ..recipe import Recipe
from .attempt import Rehearsal
from .bodies import content_of
from .calls import Call
from .differences import Difference, differences, from_nearest, shown
from .environment import dotenv_files, replay_keys
from .ignoring import Ignoring
from .play import Play, Played, Run
from .results import crash_error, safe_error, when
from .varying import is_shuffled, patterns_for, todays_dates

# Another year, month, day, weekday, hour and minute.
_LATER = ((400 * 24 + 5) * 60 + 7) * 60
_RUNS = ("first run", "second run")
_KEPT = "Nothing was written, and the replies are kept for the next try."
_STATE = "If it remembers something from case to case, record with --concurrency 1."


class Reproduction:
    def __init__(self, recipe: Recipe, first: Run) -> None:
        keys = replay_keys(recipe)
        self._recipe, self._first = recipe, first
        self._before = {played.case.id: played for played in first.steps}
        self._requests, self._outputs = Ignoring(keys.ignore), Ignoring(keys.ignore_in_outputs)
        self._top = project_top(recipe)
        self._read: set[str] = set()

    def run(self) -> Run:
        """What a gate will see. A case that failed in the first run stays as it was then."""
        calls = [call for played in self._first.steps for call in played.calls]
        second = self._replay(calls)
        if any(call.raced for call in calls):
            self._replay(self._with_races_reversed(calls))
        self._refuse_vanished_calls(second)
        for played in second.steps:
            self._refuse_what_differs_elsewhere(played)
        pairs = zip(self._first.cases, second.cases, strict=True)
        return Run(second.startup, [was if was.attempt.problem else now for was, now in pairs])

    def warnings(self) -> Iterator[str]:
        if ignored := ignored_by_git(self._top, map(Path, self._read)):
            yield (
                f"the app read {some(map(relative, ignored))}, which git ignores. "
                "Without that it may make other requests, and the gate would be red in CI"
            )

    def _replay(self, stored: list[Call]) -> Run:
        refusals: list[LlmgateError] = []

        def go_on(again: Played) -> bool:
            self._read.update(again.attempt.read)
            first = self._before[again.case.id]
            if not first.attempt.problem and (refusal := self._refusal(first, again)):
                refusals.append(refusal)
            return not refusals

        recipe, files = self._recipe, dotenv_files(self._recipe)
        is_local = files and len(ignored_by_git(self._top, files)) == len(files)
        variables = {"PYTHON_DOTENV_DISABLED": "1"} if is_local else {}  # CI has no such file.
        play = Play(
            recipe, stored, rehearsal=Rehearsal(_LATER, str(self._top)), variables=variables
        )
        # A command shares nothing between its cases, so they may run side by side.
        lanes = 4 if recipe.keys.command else 1
        second = play.run([played.case for played in self._first.cases], lanes, go_on)
        if refusals:
            raise refusals[0]
        return second

    def _with_races_reversed(self, calls: list[Call]) -> list[Call]:
        """In a gate, equal requests that are sent together may arrive in any order."""
        raced = defaultdict(list)
        for call in calls:
            if call.raced:
                raced[call.case, self._requests.key(call.request)].append(call)
        return [
            raced[call.case, self._requests.key(call.request)].pop() if call.raced else call
            for call in calls
        ]

    def _refusal(self, first: Played, again: Played) -> LlmgateError | None:
        if again.missed:
            request = again.missed[0]
            found = from_nearest(request, again.unused, self._requests)
            what = f"{request} was not the same" if found else f"it also sent {request}"
            return _not_repeatable(first, what, found, self._requests.counted(request), "ignore")
        if again.attempt.problem:
            return crash_error(
                again,
                "That was on replay, where it has no keys and its clock is a year ahead. "
                f"If it needs a variable, give one under `replay.env`. {_KEPT}",
            )
        was, now = (self._outputs.masked(played.attempt.answer) for played in (first, again))
        if found := list(differences(was, now)):
            return _not_repeatable(
                first, "its output was not the same", found, now, "ignore_in_outputs"
            )
        return None

    def _refuse_vanished_calls(self, second: Run) -> None:
        """The first run has filled a cache on disk, which CI will not have."""
        made = {self._requests.key(call.request) for each in second.steps for call in each.calls}
        for played in self._first.steps:
            for call in played.calls:
                if not played.attempt.problem and self._requests.key(call.request) not in made:
                    raise safe_error(
                        f"the app is not repeatable: run again {when(played)}, it did not send "
                        f"{call.request}. {_KEPT}",
                        [
                            "It seems to keep a cache on disk, and a gate would test that cache and not the code.",
                            "Turn the cache off, as with a variable under `replay.env`.",
                        ],
                    )

    def _refuse_what_differs_elsewhere(self, played: Played) -> None:
        """A second run here cannot show the project's own path, or the date that a command sees."""
        replies = (content_of(call.reply).decode(errors="replace") for call in played.calls)
        given = " ".join([as_text(to_row(played.case)), *replies])
        sides = {
            "ignore": (
                "a request",
                [self._requests.counted(call.request) for call in played.calls],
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
                        f"{problem} the path {folder}, which is different in CI. {_KEPT}",
                        ["Use a path that is relative to the project."],
                    )
                for spelling, pattern in todays_dates(text) if self._recipe.keys.command else ():
                    if spelling not in given:
                        raise safe_error(
                            f"{problem} today's date, {spelling}, so the gate would fail tomorrow. {_KEPT}",
                            _suggestion(key, [pattern]),
                        )


def _not_repeatable(
    first: Played, what: str, found: list[Difference], whole: object, key: str
) -> LlmgateError:
    if patterns := patterns_for(found, whole):
        advice = _suggestion(key, patterns)
    elif found and is_shuffled(found):
        advice = ["The same things came in another order. Sort them, or shuffle with a fixed seed."]
    else:
        advice = [f"Make that part the same each time, or name it under `replay.{key}`.", _STATE]
    if any(call.raced for call in first.calls):
        advice = [
            "It sends equal requests at the same time, and either may get either reply.",
            "Make them differ, as with a `seed` for each, or sort the replies.",
        ]
    return safe_error(
        f"the app is not repeatable: run again {when(first)} with the same replies, {what}. {_KEPT}",
        [*shown(found, _RUNS), *advice],
    )


def _suggestion(key: str, patterns: Iterable[str]) -> list[str]:
    listed = ", ".join("'{}'".format(pattern.replace("'", "''")) for pattern in patterns)
    return [
        "If that part does not matter, add this under `replay` in the recipe:",
        f"  {key}: [{listed}]",
    ]
