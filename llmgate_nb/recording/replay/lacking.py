"""What a recipe lacks for its app to be replayed, as one list that is ready to paste."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from ...common.errors import DetailedError, LlmgateError, some
from ...common.files import relative
from ...common.secrets import mask
from ..project_files import project_top
from ..providers import TOKENIZER_HOST, is_telemetry
from ..recipe import Recipe
from ..runner import Played, behind_the_scenes, safe_error, when
from ..stamp import record_command
from ..worker.messages import VERBS, Effect

_MOST_EFFECTS = 10


class RecipeLacks(DetailedError):
    """`keys` are those to put under `replay`, each with its whole value. `after` follows their list."""

    def __init__(
        self, error: DetailedError, keys: Mapping[str, Any], after: Iterable[str] = ()
    ) -> None:
        self._error, self._keys, self._after = error, keys, list(after)
        listed = ["Put this under `replay` in the recipe:"] if keys else []
        for key, value in keys.items():
            line = f"  {key}: {as_yaml(value)}"
            # Masking would spoil a placeholder, and `env` has no secret.
            listed.append(line if key == "env" else mask(line))
        details = [*map(mask, error.details), *listed, *map(mask, self._after)]
        super().__init__(mask(str(error)), details)

    def and_also(self, keys: Mapping[str, Any]) -> "RecipeLacks":
        return RecipeLacks(self._error, {**self._keys, **keys}, self._after)


def require_calls(recipe: Recipe, run: Collection[Played], so: str = "") -> None:
    """A run that stores nothing, or never calls a listed function, is not testing what it seems to."""
    requests = [call.request for each in run for call in each.traffic.calls]
    if all(request.is_users_turn for request in requests):
        raise safe_error(
            f"the app made no call to the recipe's `services`, `hosts` or `functions`{so}",
            [
                "It may be hiding an error, answering from a cache on disk, or calling its model",
                "at another address with a client that follows no proxy.",
                *next(filter(None, map(behind_the_scenes, run)), []),
            ],
        )
    called = {request.path for request in requests if request.is_function}
    if unused := [spec for spec in recipe.replay.functions if spec not in called]:
        raise LlmgateError(
            f"no case called {some(unused)}, of the recipe's `functions`{so}. "
            "Correct the name, add an input that needs it, or take it off the list"
        )


def require_no_effects(recipe: Recipe, run: Iterable[Played]) -> None:
    """After a request with no stored reply, what the app does is only its way of failing."""
    found: dict[tuple[str, str], tuple[Effect, Played]] = {}
    effects: list[Effect] = []
    for played in run:
        if not (played.traffic.missed or played.traffic.outdated):
            effects += played.attempt.effects
            for effect in played.attempt.effects:
                found.setdefault((effect.kind, effect.target), (effect, played))
    if not found:
        return
    details = [
        f"It tried to {_deed(effect)} {when(played)}{_place(effect)}."
        for effect, played in list(found.values())[:_MOST_EFFECTS]
    ]
    deeds = some((_deed(effect) for effect, _ in found.values()), 3)
    problem = f"the app was stopped before it could {deeds}, since a replay would do that again each time."
    if others := [effect for effect in effects if not effect.target.startswith(TOKENIZER_HOST)]:
        raise RecipeLacks(DetailedError(problem, details), *_keys_for(recipe, others))
    advice = (
        f"That is a tokenizer. Run this, and commit what it downloads: {record_command(recipe)}"
    )
    raise RecipeLacks(DetailedError(problem, [*details, advice]), {})


def _keys_for(recipe: Recipe, effects: list[Effect]) -> tuple[dict[str, Any], list[str]]:
    """The likeliest key for each effect, and then the other ways."""
    replay, keys, after = recipe.replay, dict[str, Any](), []
    http = [effect for effect in effects if effect.is_http]
    hosts = [re.sub(r":(?:80|443)\Z", "", effect.target) for effect in http]
    listable = [effect for effect in effects if effect.function and not effect.is_http]
    for key, new in {
        "hosts": [host for host in hosts if not is_telemetry(host)],
        "mute": list(filter(is_telemetry, hosts)),
        "functions": [effect.function for effect in listable],
    }.items():
        if new:
            keys[key] = _added(getattr(replay, key), new)
    if rest := [effect for effect in effects if not (effect.function or effect.is_http)]:
        keys["allow"] = _allowing(recipe, rest)
    if stored := [f"`{key}`" for key in ("hosts", "functions") if key in keys]:
        after = [
            f"What is under {' and '.join(stored)} then happens only in a live run, and is stored.",
            "To let it happen in every run instead, gates too:",
            f"  allow: {as_yaml(_allowing(recipe, effects))}",
        ]
    if "mute" in keys:
        after.append(
            "Nothing is sent to a host under `mute`. If the app needs its replies, move it to `hosts`."
        )
    if any(effect.kind == "connections" for effect in rest):
        after.append(
            "Every gate then needs that server. To do without it, list under `functions` one that "
            "uses the connection and returns a value."
        )
    return keys, after


def _deed(effect: Effect) -> str:
    target = relative(effect.target) if effect.kind == "files" else effect.target
    return f"{VERBS[effect.kind]} {target}"


def _place(effect: Effect) -> str:
    return f", at {relative(effect.line)}" if effect.line else ""


def _allowing(recipe: Recipe, effects: list[Effect]) -> dict[str, list[str]]:
    """The recipe's `allow` with these added."""
    keys: dict[str, list[str]] = {}
    for kind in VERBS:
        new = [effect.target for effect in effects if effect.kind == kind]
        new = _as_the_recipe_names_them(new, recipe) if kind == "files" else new
        if listed := _added(getattr(recipe.replay.allow, kind), new):
            keys[kind] = listed
    return keys


def _as_the_recipe_names_them(files: list[str], recipe: Recipe) -> list[str]:
    """Several files in one folder of the project, such as one for each case, go by that folder."""
    top, names = project_top(recipe), []
    siblings = Counter(Path(file).parent for file in files)
    for path in map(Path, files):
        is_folder = siblings[path.parent] > 1 and top in path.parent.parents
        path = path.parent if is_folder else path
        if path.is_relative_to(top):
            names.append(relative(path, recipe.folder.resolve()) + ("/" if is_folder else ""))
        elif path.is_relative_to(home := Path.home().resolve()):
            names.append(f"~/{path.relative_to(home).as_posix()}")
        else:
            names.append(path.as_posix())
    return names


def _added(listed: Iterable[str], new: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*listed, *new]))


def as_yaml(value: Any) -> str:
    """On one line, to be pasted into a recipe."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {as_yaml(item)}' for key, item in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_yaml, value))}]"
    is_plain = re.fullmatch(r"[\w./~-]+(?::[A-Za-z_][\w.]*)?", value)
    return str(value) if is_plain else "'{}'".format(value.replace("'", "''"))
