"""Record an app that has `replay`: forward the requests that are new, and keep the rest."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from tqdm import tqdm

from ...checks.secrets import KIND_NAMES, find_secrets, masked
from ...common.errors import LlmgateError, count, some
from ...common.files import write_atomically
from ...common.jsontext import Row, strings
from ..recipe import Recipe
from ..rows import cases_to_ask, recorded_line, require_an_answer
from ..stamp import Stamp, origins, read_stamp, write_stamp
from .bodies import content_of
from .calls import STARTUP, Call
from .calls_file import CallJournal, read_calls, write_calls
from .environment import replay_keys
from .forward import Forwarder
from .ignoring import Ignoring
from .play import Play, Played, Run
from .reproduce import Reproduction
from .results import crash_error, row_of

_CONCURRENCY = 4
_KEPT_REPLIES = (
    "a source changed, but the replies are from before that; `record --fresh` renews them"
)


class ReplaySummary(NamedTuple):
    cases: int
    new_calls: int
    stored_calls: int
    files: list[Path]  # Those that changed.
    warnings: list[str]
    crash: LlmgateError | None


def record_with_replay(recipe: Recipe, *, concurrency: int, fresh: bool) -> ReplaySummary:
    target = recipe.cases
    if target.suffix != ".jsonl" or target.resolve() == recipe.calls.resolve():
        raise LlmgateError(f"{target.name}: give the recording a name such as {recipe.name}.jsonl")
    made_from, before = origins(recipe), _contents(recipe)
    reuses = recipe.calls.exists() and not fresh
    stored = read_calls(recipe.calls, after_merge=True) if reuses else []
    # A run with --fresh must not take up the replies that another kind of run left.
    name = f"{recipe.name}.{'fresh' if fresh else 'new'}-calls.partial"
    journal = CallJournal(recipe.folder / ".llmgate" / name)
    first = _play(recipe, [*stored, *journal.calls], concurrency, journal.add, stop_if_fatal=True)
    crashes = [played for played in first.cases if played.attempt.problem]
    if len(crashes) == len(first.cases):
        raise crash_error(crashes[0], "It failed on every case, so nothing was written.")
    reproduction = Reproduction(recipe, first)
    run = reproduction.run()
    calls = [call for played in run.steps for call in _worth_keeping(played)]
    write_calls(recipe.calls, calls)
    write_atomically(
        target, "".join(f"{recorded_line(row, recipe)}\n" for row in _rows(recipe, run))
    )
    journal.remove()
    # Warnings are for the calls that nobody has seen yet. A kept call has the very same reply.
    old_replies = {id(call.reply) for call in stored}
    added = [call for call in calls if id(call.reply) not in old_replies]
    warnings = _stamp(recipe, made_from, kept_replies=len(added) < len(calls))
    warnings += [*reproduction.warnings(), *_leaks(added), *_errors(added)]
    if not calls:
        warnings.append(
            "the app sent no request to its `services`; it may not read those variables"
        )
    new, after = sum(played.forwarded for played in first.steps), _contents(recipe)
    advice = (
        f"It failed on {count(len(crashes), 'case')} ({some(each.case.id for each in crashes)}), "
        "which no gate will pass. Record again once that is fixed; no reply is paid for twice."
    )
    return ReplaySummary(
        cases=len(run.cases),
        new_calls=new,
        stored_calls=len(calls),
        files=[path for path in after if before[path] != after[path]],
        warnings=warnings,
        crash=crash_error(crashes[0], advice) if crashes else None,
    )


def fresh_run(recipe: Recipe, calls_file: Path | None) -> list[Row]:
    """The app's answers now, with every request forwarded. The recording stays as it is."""
    run = _play(recipe, [], _CONCURRENCY, lambda call: None, stop_if_fatal=False)
    if calls_file:
        write_calls(calls_file, (call for played in run.steps for call in played.calls))
    rows = _rows(recipe, run)
    require_an_answer(rows)
    return rows


def _play(
    recipe: Recipe,
    stored: list[Call],
    concurrency: int,
    keep: Callable[[Call], None],
    *,
    stop_if_fatal: bool,
) -> Run:
    cases = cases_to_ask(recipe)
    bar = tqdm(total=len(cases), unit="case", leave=False, disable=None)
    with bar, closing(Forwarder(recipe, keep)) as forwarder:

        def go_on(played: Played) -> bool:
            bar.update(0 if played.case.id == STARTUP else 1)
            return not (forwarder.stop or (stop_if_fatal and played.attempt.fatal))

        run = Play(recipe, stored, forward=forwarder).run(cases, concurrency, go_on)
    if forwarder.stop:
        raise forwarder.stop
    if run.startup.attempt.problem:
        raise crash_error(run.startup)
    if stop_if_fatal and (fatal := [played for played in run.cases if played.attempt.fatal]):
        raise crash_error(fatal[0], "The replies so far are kept for the next try.")
    return run


def _rows(recipe: Recipe, run: Run) -> list[Row]:
    in_outputs = Ignoring(replay_keys(recipe).ignore_in_outputs)
    return [row_of(played, in_outputs) for played in run.cases]


def _worth_keeping(played: Played) -> list[Call]:
    """A bug that crashed a case must not cost its later replies, or keep a refusal for ever."""
    if not played.attempt.problem:
        return played.calls
    return [call for call in (*played.calls, *played.unused) if call.status < 400]


def _contents(recipe: Recipe) -> dict[Path, bytes | None]:
    paths = (recipe.cases, recipe.calls, recipe.stamp)
    return {path: path.read_bytes() if path.is_file() else None for path in paths}


def _stamp(recipe: Recipe, made_from: Stamp, *, kept_replies: bool) -> list[str]:
    """Returns warnings."""
    if not recipe.keys.sources:
        recipe.stamp.unlink(missing_ok=True)
        return []
    old = None
    with suppress(LlmgateError):
        old = read_stamp(recipe)
    if not (kept_replies and recipe.stamp.exists()):
        write_stamp(recipe, made_from)
    elif old and old.sources == made_from.sources:
        write_stamp(recipe, made_from, old.reason)
    else:
        write_stamp(recipe, made_from, _KEPT_REPLIES)
        return [_KEPT_REPLIES]
    return []


def _leaks(calls: Sequence[Call]) -> Iterator[str]:
    """Calls repeat their texts, so each is searched once. A reply is searched for keys alone."""
    seen: set[str] = set()
    found: dict[tuple[str, str], dict[str, str]] = {}
    for call in calls:
        asked = [text for text in strings(msgspec.to_builtins(call.request)) if text not in seen]
        seen.update(asked)
        reply = content_of(call.reply).decode(errors="replace")
        sides = {"request": find_secrets("\n".join(asked)), "reply": find_secrets(reply, ["key"])}
        for side, secrets in sides.items():
            for kind, secret in secrets:
                if not secret.startswith("llmgate-"):
                    cases = found.setdefault((side, kind), {})
                    cases.setdefault(call.case or "(start-up)", masked(kind, secret))
    for (side, what), cases in found.items():
        where = some(f"case {name} ({secret})" for name, secret in cases.items())
        yield f"a stored {side} holds {KIND_NAMES[what]}, and would be committed: {where}"


def _errors(calls: Sequence[Call]) -> Iterator[str]:
    if failed := [call for call in calls if call.status >= 400]:
        first = failed[0]
        yield (
            f"the app went on after an error in {count(len(failed), 'stored call')}, such as "
            f"HTTP {first.status} for {first.request} on case {first.case}"
        )
