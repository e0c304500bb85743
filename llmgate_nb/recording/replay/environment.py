"""The variables that the app runs with, and which of them are credentials."""

import os
from collections.abc import Mapping
from pathlib import Path

from dotenv import dotenv_values

from ...common.files import ENCODING, naming
from ..project_files import project_top
from ..recipe import Recipe, ReplayKeys
from ..variables import is_secret, may_name_a_secret

PLACEHOLDER = "llmgate-placeholder-key"
_OTHER_KEY_NAMES = {
    "GOOGLE_GEMINI_BASE_URL": "GEMINI_API_KEY",
    "OPENAI_API_BASE": "OPENAI_API_KEY",
    "AZURE_OPENAI_ENDPOINT": "AZURE_OPENAI_API_KEY",
}


def replay_keys(recipe: Recipe) -> ReplayKeys:
    assert recipe.keys.replay is not None
    return recipe.keys.replay


def key_variable(service: str) -> str | None:
    """X_API_KEY, for the service X_BASE_URL."""
    if service in _OTHER_KEY_NAMES:
        return _OTHER_KEY_NAMES[service]
    return f"{service.removesuffix('_BASE_URL')}_API_KEY" if service.endswith("_BASE_URL") else None


def dotenv_files(recipe: Recipe) -> list[Path]:
    """From the project's top folder down to the recipe's."""
    folder, top = recipe.folder.resolve(), project_top(recipe)
    above = [each for each in (folder, *folder.parents) if each.is_relative_to(top)]
    return [each / ".env" for each in reversed(above) if (each / ".env").is_file()]


def users_variables(recipe: Recipe) -> dict[str, str]:
    """Those of the shell, and of the `.env` files that the app may load."""
    found: dict[str, str] = {}
    for path in dotenv_files(recipe):
        with naming(path):
            found |= {k: v for k, v in dotenv_values(path, encoding=ENCODING).items() if v}
    return found | {name: value for name, value in os.environ.items() if value}


def app_environment(recipe: Recipe, *, with_keys: bool) -> dict[str, str]:
    """Without keys, a gate on a laptop runs just as it does in CI."""
    keys = replay_keys(recipe)
    # The order of a set and the local time would differ between two runs or two machines.
    given = {"PYTHONHASHSEED": "0", "TZ": "UTC"} | _placeholders(keys) | keys.env
    if with_keys:
        real, shell = users_variables(recipe), dict(os.environ)
        given |= {name: real[name] for name in _placeholders(keys) if name in real}
    else:
        shell = {name: value for name, value in os.environ.items() if not is_secret(name, value)}
    direct = f"127.0.0.1,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}".strip(",")
    return shell | given | {"no_proxy": direct, "NO_PROXY": direct}


def stand_ins(recipe: Recipe, variables: Mapping[str, str]) -> dict[str, str]:
    """Each credential among the variables, with what the app has in its place in a gate."""
    given = _placeholders(replay_keys(recipe))
    return {
        value.strip(): given.get(name, PLACEHOLDER)
        for name, value in variables.items()
        if (name in given or is_secret(name, value)) and value.strip() not in ("", given.get(name))
    }


def _placeholders(keys: ReplayKeys) -> dict[str, str]:
    """The credentials that the recipe knows of. The rest of its `env` are settings."""
    named = {name: value for name, value in keys.env.items() if may_name_a_secret(name)}
    return dict.fromkeys(filter(None, map(key_variable, keys.services)), PLACEHOLDER) | named
