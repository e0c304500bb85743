"""A model's settings, as a recipe, a variant, a judge and a study's other questions all hold them."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from msgspec import Meta

from .errors import FieldError, LlmgateError, nearest
from .jsontext import fingerprint
from .secrets import holds_a_secret
from .spec import Spec, Word, fields

_OPENAI = "https://api.openai.com/v1"


class ModelSettings(Spec, frozen=True, kw_only=True):
    """They are written to files that are committed, so they hold no secret."""

    model: Annotated[Word | None, Meta(description="A model on an OpenAI-compatible endpoint.")] = (
        None
    )
    base_url: Annotated[
        Word | None, Meta(description="The model's address. Default: OPENAI_BASE_URL, or OpenAI.")
    ] = None
    api_key_env: Annotated[Word, Meta(description="The variable that holds its key.")] = (
        "OPENAI_API_KEY"
    )
    options: Annotated[
        dict[str, Any], Meta(description="More of the request's body, such as {temperature: 0}.")
    ] = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        require_no_secret("base_url", self.base_url, instead="api_key_env")
        require_no_secret("options", self.options, instead="api_key_env")
        require_variables("api_key_env", filter(None, [self.api_key_env]))

    def key(self, variables: Mapping[str, str] = os.environ) -> str:
        return variables.get(self.api_key_env, "").strip()

    def address(self, variables: Mapping[str, str] = os.environ) -> str | None:
        """Where a call would go. None if no call can be made, as there is neither address nor key."""
        named = self.base_url or variables.get("OPENAI_BASE_URL")
        return named or (_OPENAI if self.key(variables) else None)

    def server(self) -> str | None:
        """A hash of the address, where the environment and not `base_url` decides it.

        It is stored beside each answer, and not in the answer's key, so that a machine with no key
        and no address can still find the answer.
        """
        address = None if self.base_url else self.address()
        return address and fingerprint(address.rstrip("/"))[:12]


class ChatModel(ModelSettings, frozen=True, kw_only=True):
    """With the settings of a request that we write ourselves."""

    model: Word
    temperature: Annotated[float, Meta(ge=0, le=100)] | None = None
    max_tokens: Annotated[int, Meta(ge=1)] | None = None
    seed: int | None = None
    structured: bool = False
    timeout: Annotated[float, Meta(gt=0)] = 60
    retries: Annotated[int, Meta(ge=0)] = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        if "?" in (self.base_url or ""):
            raise FieldError("base_url", "must be an address with no query")
        if reserved := {"model", "messages", "stream", "n"} & set(self.options):
            raise FieldError("options", f"may not hold `{min(reserved)}`")
        if any("headers" in name.lower() for name in self.options):
            raise FieldError("options", "is the request's body, and may hold no header")

    def request_options(
        self, name: str, schema: dict[str, Any] | None, repeat: int = 0
    ) -> dict[str, Any]:
        """The request's fields beside the messages. `schema` is the reply's, and `name` names it."""
        # One seed for every repeat would make them copies, and hide each flip.
        seed = None if self.seed is None else self.seed + repeat
        options: dict[str, Any] = {
            "temperature": self.temperature,
            "max_tokens": self.max_tokens,
            "seed": seed,
        }
        if self.structured and schema:
            named = {"name": name, "strict": True, "schema": schema}
            options["response_format"] = {"type": "json_schema", "json_schema": named}
        return {key: value for key, value in options.items() if value is not None} | self.options


def chat_model(model: object, /, **settings: Any) -> ChatModel:
    """From what a user gives: a model's name, or a chat judge whose model and settings to borrow."""
    known = fields(ChatModel)
    for name in sorted(settings.keys() - known.keys()):
        raise LlmgateError(f"`{name}` is no setting of a model; {nearest(name, known)}")
    if isinstance(model, str):
        return ChatModel(model=model, **settings)
    if not all(hasattr(model, name) for name in known):
        raise LlmgateError(
            f'`model` is a name such as "gpt-4.1-mini", or a judge that asks a chat model, not {model!r}'
        )
    return ChatModel(**{name: getattr(model, name) for name in known} | settings)


def may_share(server: str | None, other: str | None) -> bool:
    """Whether an answer from one `server` counts for the other. It does if either is unknown."""
    return server == other or None in (server, other)


def require_no_secret(key: str, value: str | dict[str, Any] | None, *, instead: str) -> None:
    """For an address or a request's options. `instead` is the key that names a secret's variable."""
    if isinstance(value, str) and not re.match(r"(?i)https?://[^/@]+(/|\Z)", value):
        raise FieldError(key, "must be an http or https address with no password")
    if holds_a_secret(value):
        raise FieldError(
            key, f"holds a credential, which would be committed; name its variable in `{instead}`"
        )


def require_variables(key: str, names: Iterable[str]) -> None:
    if not all(re.fullmatch(r"[A-Z_][A-Z0-9_]*", name) for name in names):
        raise FieldError(key, "takes the NAME of an environment variable, not the secret itself")
