"""The keys under a recipe's `variants`, and which of them suit which kind of app."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from ..checks.base import doc
from ..common.errors import FieldError
from ..common.secrets import find_secrets, holds_a_secret, secrets_in_variable
from ..common.spec import Spec, Word, to_keys

_NAME = r"(?a)[A-Za-z0-9][\w.-]{0,59}(?<!\.)"
# NAME.calls.jsonl and the like are other files of a recording or a gate.
_TAKEN = ("inputs", "calls", "cases", "advice", "baseline", "frozen")


class VariantKeys(Spec, frozen=True, kw_only=True):
    model: Annotated[Word | None, doc("For a `prompt`: another model.")] = None
    prompt: Annotated[Word | None, doc("For a `prompt`: another prompt file.")] = None
    options: Annotated[
        dict[str, Any], doc("For a `prompt`: added to the recipe's options. Null takes one away.")
    ] = {}
    base_url: Annotated[Word | None, doc("For a `prompt`: another endpoint.")] = None
    api_key_env: Annotated[Word | None, doc("For a `prompt`: the variable with its key.")] = None
    env: Annotated[
        dict[str, str], doc("For a `function` or a `command`: variables that the app reads.")
    ] = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        require_no_secret(base_url=self.base_url, options=self.options)
        require_variables(api_key_env=filter(None, [self.api_key_env]))
        for name, value in self.env.items():
            if not re.fullmatch(r"(?a)[A-Za-z_]\w*", name):
                raise FieldError("env", "takes the names of environment variables as its keys")
            if any(secrets_in_variable(name, value)) or any(find_secrets(value, ["key"])):
                raise FieldError(
                    "env",
                    f"sets {name} to a credential, which would be committed; set it in your shell",
                )


def require_no_secret(**keys: str | dict[str, Any] | None) -> None:
    """For the addresses and the options of a recipe, which is committed."""
    for key, value in keys.items():
        if isinstance(value, str) and not re.match(r"https?://[^/@]+(/|\Z)", value):
            raise FieldError(key, "must be an http or https address with no password")
        if holds_a_secret(value):
            variable = "headers_env" if key == "url" else "api_key_env"
            raise FieldError(
                key,
                f"holds a credential, which would be committed; name its variable in `{variable}`",
            )


def require_variables(**keys: Iterable[str]) -> None:
    for key, names in keys.items():
        if not all(re.fullmatch(r"[A-Z_][A-Z0-9_]*", name) for name in names):
            raise FieldError(
                key, "takes the NAME of an environment variable, not the secret itself"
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
