"""What the app took from this machine, and CI will lack: variables, and files that git ignores."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ...common.errors import some
from ...common.files import relative
from ...common.secrets import is_a_setting, names_a_secret
from ..environment import Environment
from ..project_files import ProjectFiles, ignored_by_git, is_tracked, project_top
from ..providers import TELEMETRY_SWITCHES, placeholder_for
from ..recipe import Recipe
from ..worker.messages import Attempt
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
