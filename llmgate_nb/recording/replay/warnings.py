"""What `record` has its user look at, in a recording that it has written."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from ...cases.conversation import reply_texts
from ...common.errors import count, some
from ...common.files import relative
from ...common.jsontext import strings
from ...common.secrets import (
    KIND_NAMES,
    find_secrets,
    is_a_setting,
    is_stand_in,
    mask,
    masked,
    names_a_secret,
)
from ..environment import Environment
from ..project_files import ProjectFiles, ignored_by_git, is_tracked, project_top
from ..providers import TELEMETRY_SWITCHES, placeholder_for
from ..recipe import Recipe
from ..runner import Played
from ..worker.messages import Attempt
from .bad_replies import excerpt, may_be_a_failure
from .bodies import text_of
from .calls import STARTUP, Call
from .lacking import as_yaml

# Every machine has its own of these, and they are none of the app's settings.
_OF_THE_MACHINE = re.compile(
    r"(?i)_|PATH|HOME|USER(?:NAME|PROFILE)?|LOGNAME|SHELL|(?:OLD)?PWD|HOSTNAME|LANG(?:UAGE)?|LC_\w+|TZ"
    r"|TE?MP(?:DIR)?|(?:COLOR)?TERM\w*|COLUMNS|LINES|\w*COLOR|DISPLAY|EDITOR|PAGER|XDG_\w+|\w*_PROXY"
    r"|PYTHON\w*|PYTEST_\w+|VIRTUAL_ENV\w*|CONDA\w*|PYENV_\w+|LD_\w+|SSL_CERT_\w+|\w*CA_(?:BUNDLE|CERTS)"
    r"|NODE_OPTIONS|SYSTEMROOT|WINDIR|COMSPEC|PATHEXT|\w*APPDATA"
)
_CODE = re.compile(r"\.(?:py|[cm]?[jt]sx?|sh|bash|rb|go|rs|java|kt|cs|php|swift|exs?)")
_MOST_BYTES = 1 << 20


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


def of_the_machine(
    recipe: Recipe, environment: Environment, replays: Sequence[Attempt], made: set[Path]
) -> Iterator[str]:
    """Warnings, for a recording that replays on this machine. `made` are the files new since it began."""
    if taken := _taken(recipe, environment, replays, with_keys=False):
        by_place = defaultdict(list)
        for name, (place, _) in taken.items():
            by_place[place].append(name)
        said = " and ".join(f"{', '.join(each)} from {place}" for place, each in by_place.items())
        settings, advice = _settings(recipe, taken), []
        if settings != recipe.replay.env:
            advice.append(
                f"To give every run the same, put `env: {as_yaml(settings)}` under `replay`"
            )
        if unshown := [name for name in taken if name not in settings]:
            advice.append(
                f"Set {', '.join(unshown)} in CI, or under `env` if that commits no secret"
            )
        verb = "may take" if recipe.keys.command else "took"
        yield f"the app {verb} {said}, which CI will lack. {'. '.join(advice)}"
    others = _files_read(replays) - environment.dotenvs.keys()
    if (new := others & made) and recipe.replay.functions and not recipe.replay.allow.files:
        yield (
            f"a replay read {some(map(relative, sorted(new)))}, which only the live run made, so CI "
            "will lack it. List the functions that read it too, or let the app write it under `allow`"
        )
    if ignored := ignored_by_git(project_top(recipe), others - made):
        yield (
            f"the app read {some(map(relative, ignored))}, which git ignores. "
            "Without that it may make other requests, and the gate would be red in CI"
        )


def lacking_env(
    recipe: Recipe, environment: Environment, attempts: Sequence[Attempt]
) -> dict[str, dict[str, str]]:
    """The key `env` with what these runs took, live ones too. Empty if the recipe has it all."""
    settings = _settings(recipe, _taken(recipe, environment, attempts, with_keys=True))
    return {} if settings == recipe.replay.env else {"env": settings}


def _files_read(attempts: Sequence[Attempt]) -> set[Path]:
    return {Path(o.path) for attempt in attempts for o in attempt.opened if o.access != "write"}


def _taken(
    recipe: Recipe, environment: Environment, attempts: Sequence[Attempt], *, with_keys: bool
) -> dict[str, tuple[str, str]]:
    """Each variable, with where it came from and its value."""
    given, files = environment.for_app(with_keys=with_keys), _files_read(attempts)
    read = {name for attempt in attempts for name in attempt.variables}
    is_command = bool(recipe.keys.command)
    opened = {file.resolve() for file in files}
    places = {
        name: (relative(file), value)
        for file, variables in environment.dotenvs.items()
        if (is_command or file.resolve() in opened) and not is_tracked(file)
        for name, value in variables.items()
    }
    # A command cannot be watched, and a library may read a `.env` file into an object of its own.
    if is_command:
        unseen = {*places, *environment.shell}
        read |= _mentioned(unseen, ProjectFiles(recipe).listed(), str(recipe.keys.command))
    else:
        read |= _mentioned(places, files, "")
    places |= {n: ("your shell", value) for n, value in environment.shell.items() if n in given}
    in_recipe = {*recipe.replay.services, *environment.settings, *environment.placeholders}
    names = read & places.keys() - in_recipe - TELEMETRY_SWITCHES.keys()
    return {name: places[name] for name in sorted(names) if not _OF_THE_MACHINE.fullmatch(name)}


def _settings(recipe: Recipe, taken: Mapping[str, tuple[str, str]]) -> dict[str, str]:
    """The recipe's `env`, with those of the variables that can be committed."""
    settings = dict(recipe.replay.env)
    for name, (_, value) in taken.items():
        if is_a_setting(name, value):
            settings[name] = value
        elif names_a_secret(name) and not recipe.replay.allow.connections:
            settings[name] = placeholder_for(name)  # A live run still takes the real one.
    return settings


def _mentioned(names: Iterable[str], files: Iterable[Path], text: str) -> set[str]:
    wanted = set(names)
    words = set(re.findall(r"\w+", text))
    for file in files if wanted else ():
        with suppress(OSError):
            if _CODE.fullmatch(file.suffix) and file.stat().st_size < _MOST_BYTES:
                words |= wanted.intersection(re.findall(r"\w+", file.read_text(errors="replace")))
    return wanted & words
