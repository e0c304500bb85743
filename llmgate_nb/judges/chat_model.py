"""A chat model at an endpoint, with the settings of its requests."""

import re
from collections.abc import Callable
from typing import Annotated, Any
from urllib.parse import urlsplit

from msgspec import Meta

from ..common.errors import FieldError, LlmgateError, nearest
from ..common.secrets import holds_a_secret
from ..common.spec import Spec, Word, fields
from ..endpoint.client import Client


class ChatModel(Spec, frozen=True, kw_only=True):
    """A chat judge has these same fields, since they stand beside its own in a file."""

    model: Word
    base_url: Word | None = None
    api_key_env: Word = "OPENAI_API_KEY"
    temperature: Annotated[float, Meta(ge=0, le=100)] | None = None
    max_tokens: Annotated[int, Meta(ge=1)] | None = None
    seed: int | None = None
    structured: bool = False
    options: dict[str, Any] = {}
    timeout: Annotated[float, Meta(gt=0)] = 60
    retries: Annotated[int, Meta(ge=0)] = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        # These fields are written to the study and to the advisory file.
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.api_key_env):
            raise FieldError(
                "api_key_env", "is the NAME of an environment variable, not the key itself"
            )
        if self.base_url:
            address = urlsplit(self.base_url)
            if address.scheme not in ("http", "https") or "@" in address.netloc or address.query:
                raise FieldError(
                    "base_url", "must be an http or https address with no password or query"
                )
        if reserved := {"model", "messages", "stream", "n"} & set(self.options):
            raise FieldError("options", f"may not hold `{min(reserved)}`")
        has_headers = any("headers" in name.lower() for name in self.options)
        if has_headers or holds_a_secret(self.options):
            raise FieldError("options", "is the request's body, and may hold no key or header")

    def client(self, may_retry: Callable[[], bool]) -> Client:
        return Client(
            model=self.model,
            base_url=self.base_url,
            api_key_env=self.api_key_env,
            timeout=self.timeout,
            retries=self.retries,
            may_retry=may_retry,
        )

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
