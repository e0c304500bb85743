"""The keys under a recipe's `replay`."""

import re
from typing import Annotated

from ..checks.base import doc
from ..common.errors import FieldError
from ..common.secrets import has_a_real_credential, holds_a_secret
from ..common.spec import Spec, Word

_SERVICE = r"https?://[^/@?#\s]+(/[^?#\s]*)?"
_FUNCTION = r"[^\W\d]\w*(\.\w+)*:[^\W\d]\w*(\.\w+)*"


class AllowKeys(Spec, frozen=True, kw_only=True):
    connections: Annotated[
        list[Word], doc("Addresses that the app may connect to, such as localhost:5432.")
    ] = []
    files: Annotated[
        list[Word], doc("Files, folders or globs that it may write to, relative to the recipe.")
    ] = []
    programs: Annotated[list[Word], doc("Programs that it may start, by name.")] = []

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(re.search("://|@", address) for address in self.connections):
            raise FieldError("connections", "takes a host and a port, such as localhost:5432")


class ReplayKeys(Spec, frozen=True, kw_only=True):
    services: Annotated[
        dict[str, Word],
        doc("Each variable from which the app reads a service's address, with the real address."),
    ] = {}
    functions: Annotated[
        list[Word],
        doc("Functions, as `module:name`, whose results are stored. A replay does not run them."),
    ] = []
    allow: Annotated[
        AllowKeys, doc("What a `function` app may do to the world in every run, gates too.")
    ] = AllowKeys()
    env: Annotated[
        dict[str, str],
        doc("More variables for the app: its settings, and placeholders for its other keys."),
    ] = {}
    ignore: Annotated[
        list[Word], doc("Regular expressions for the parts of a request that do not count.")
    ] = []
    ignore_in_outputs: Annotated[
        list[Word], doc("Regular expressions for the parts of an output to replace with [ignored].")
    ] = []

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.services or self.functions):
            raise FieldError("services", "is empty, and there are no `functions`; name one")
        for key in ("services", "env"):
            if not all(re.fullmatch(r"(?a)[A-Za-z_]\w*", name) for name in getattr(self, key)):
                raise FieldError(key, "takes the names of environment variables as its keys")
        if both := sorted(self.services.keys() & self.env.keys()):
            raise FieldError("env", f"sets {both[0]}, which is one of the `services`")
        for address in self.services.values():
            if not re.fullmatch(_SERVICE, address) or holds_a_secret(address):
                raise FieldError(
                    "services", "takes http or https addresses with no password or query"
                )
        for name, value in self.env.items():
            if has_a_real_credential(value):
                raise FieldError(
                    "env",
                    f"sets {name} to a credential, which would be committed; use a placeholder",
                )
        for spec in self.functions:
            if not re.fullmatch(_FUNCTION, spec):
                raise FieldError(
                    "functions", f"has {spec}, which is not `module:name` or `module:Class.name`"
                )
        for key in ("ignore", "ignore_in_outputs"):
            for pattern in getattr(self, key):
                _require_a_pattern(key, pattern)


def _require_a_pattern(key: str, pattern: str) -> None:
    try:
        matches_nothing = re.fullmatch(pattern, "")
    except re.error as error:
        raise FieldError(key, f"has {pattern}, which is no regular expression: {error}") from None
    if matches_nothing:
        raise FieldError(key, f"has {pattern}, which matches anywhere; name the text that varies")
