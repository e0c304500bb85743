"""What `record` has its user look at, in a recording that it has written."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from ...cases.conversation import reply_texts
from ...common.errors import count, some
from ...common.files import relative
from ...common.jsontext import strings
from ...common.secrets import (
    KIND_NAMES,
    find_secrets,
    is_stand_in,
    mask,
    masked,
)
from ..runner import Played
from .bad_replies import excerpt, may_be_a_failure
from .bodies import text_of
from .calls import STARTUP, Call


def of_new_calls(calls: Sequence[Call]) -> Iterator[str]:
    yield from _leaks(calls)
    if failed := [call for call in calls if call.status >= 400]:
        first = failed[0]
        what = "an exception" if first.request.is_function else f"HTTP {first.status}"
        yield (
            f"the app went on after an error in {count(len(failed), 'stored call')}, such as "
            f"{what} for {first.request} on case {first.case}: {mask(excerpt(text_of(first.reply)))}"
        )


def of_hidden_model_calls(first: Iterable[Played], second: Iterable[Played]) -> Iterator[str]:
    """For a model call that a live run made inside one of `functions`, and its replay did not."""
    before, now = (
        [c for played in run for c in played.traffic.calls if c.usage and c.usage.finish_reason]
        for run in (first, second)
    )
    if len(before) > len(now) and (inside := [call for call in before if call.during_function]):
        yield (
            f"one of `functions` calls a model, as on case {inside[0].case}, so no gate will see a "
            "change to that prompt. List a smaller function, which has just the effect"
        )


def of_runs_not_kept(new: Iterable[Call], kept: Iterable[Call]) -> Iterator[str]:
    """Such as a function that the app runs when its model fails, in a try that was made again."""
    replies = {id(call.reply) for call in kept}
    ran = (call for call in new if call.request.is_function and call.case != STARTUP)
    if lost := [f"{c.request.path} on case {c.case}" for c in ran if id(c.reply) not in replies]:
        yield f"a try that was not kept has run {some(lost)} for real"


def of_changed_files(files: Iterable[Path]) -> Iterator[str]:
    if names := sorted(map(relative, files)):
        yield (
            f"{some(names)} changed during a replay. If the app did that, every gate will too: "
            "list the function that writes under `functions`, or switch that off under `env`"
        )


def of_doubtful_replies(calls: Iterable[Call]) -> Iterator[str]:
    if doubtful := list(filter(may_be_a_failure, calls)):
        first = doubtful[0]
        yield (
            f"the reply to {count(len(doubtful), 'stored call')} may be a failure of the service, as "
            f"for {first.request} on case {first.case}. The next `record` with a key asks again"
        )


def _leaks(calls: Sequence[Call]) -> Iterator[str]:
    """Calls repeat their texts, so each is searched once."""
    seen: set[str] = set()
    found: dict[tuple[str, str], dict[str, str]] = {}
    for call in calls:
        asked = [text for text in strings(msgspec.to_builtins(call.request)) if text not in seen]
        seen.update(asked)
        told = reply_texts(text_of(call.reply))
        for side, texts in (("request", asked), ("reply", told)):
            for kind, secret in find_secrets("\n".join(texts)):
                if not is_stand_in(secret):
                    cases = found.setdefault((side, kind), {})
                    cases.setdefault(call.case or "(start-up)", masked(kind, secret))
    for (side, what), cases in found.items():
        where = some(f"case {name} ({secret})" for name, secret in cases.items())
        yield f"a stored {side} holds {KIND_NAMES[what]}, and would be committed: {where}"


def other_servers(calls: Iterable[Call]) -> Iterator[str]:
    """For replies that came from another address than the recipe's."""
    origins = defaultdict(list)
    for call in calls:
        if call.origin:
            origins[call.request.service].append(call.origin)
    for service, each in origins.items():
        yield (
            f"{count(len(each), 'stored call')} went to {some(dict.fromkeys(each))}, "
            f"and not to the recipe's address, because {service} was set"
        )
