"""The keys under a recipe's `variants`, and which of them suit which kind of app."""

import re
from collections.abc import Mapping
from typing import Annotated

from ..checks.base import doc
from ..common.errors import FieldError
from ..common.model_settings import ModelSettings
from ..common.secrets import find_secrets, secrets_in_variable
from ..common.spec import Word, to_keys

_NAME = r"(?a)[A-Za-z0-9][\w.-]{0,59}(?<!\.)"
# NAME.calls.jsonl and the like are other files of a recording or a gate.
_TAKEN = ("inputs", "calls", "cases", "advice", "baseline", "frozen")


class VariantKeys(ModelSettings, frozen=True, kw_only=True):
    """What it leaves out stays as the recipe has it."""

    prompt: Annotated[Word | None, doc("For a `prompt`: another prompt file.")] = None
    api_key_env: Annotated[Word | None, doc("The variable that holds its key.")] = None  # type: ignore[assignment]
    env: Annotated[
        dict[str, str], doc("For a `function` or a `command`: variables that the app reads.")
    ] = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in self.env.items():
            if not re.fullmatch(r"(?a)[A-Za-z_]\w*", name):
                raise FieldError("env", "takes the names of environment variables as its keys")
            if any(secrets_in_variable(name, value)) or any(find_secrets(value, ["key"])):
                raise FieldError(
                    "env",
                    f"sets {name} to a credential, which would be committed; set it in your shell",
                )


def require_fitting(variants: Mapping[str, VariantKeys], way: str | None) -> None:
    """`way` is the key by which the recipe calls the app."""
    if variants and way not in ("prompt", "function", "command"):
        raise FieldError("variants", "needs the app as a `prompt`, a `function` or a `command`")
    folded = [name.casefold() for name in variants]
    for name, keys in variants.items():
        if not re.fullmatch(_NAME, name):
            raise FieldError(
                "variants",
                f"has `{name}`, which goes into a file's name; use letters, digits, `.`, `-` and `_`",
            )
        if name.casefold().rpartition(".")[2] in _TAKEN or folded.count(name.casefold()) > 1:
            raise FieldError("variants", f"has `{name}`, whose file would be another's; rename it")
        if way == "prompt" and keys.env:
            raise FieldError(
                "variants",
                f"gives `{name}` an `env`, which no `prompt` reads; use `model`, `options` or `base_url`",
            )
        if way != "prompt" and (others := [key for key in to_keys(keys) if key != "env"]):
            raise FieldError(
                "variants",
                f"gives `{name}` the key `{others[0]}`, which goes with `prompt`; have your {way} "
                f"read a variable, and set that: env: {{APP_{others[0].upper()}: …}}",
            )
