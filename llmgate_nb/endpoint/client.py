"""Chat completions from any OpenAI-compatible endpoint."""

import os
from typing import Any, NamedTuple

from ..common.errors import LlmgateError
from ..common.extras import needs
from ..common.jsontext import clip


class CallFailed(LlmgateError):
    """This call got no answer; the next one may."""


class EndpointUnusable(LlmgateError):
    """No call can succeed until the key, the address or the model's name is mended."""


class Reply(NamedTuple):
    text: str | None
    refusal: str | None
    finish_reason: str | None
    model: str
    input_tokens: int | None
    output_tokens: int | None


class Client:
    """Safe to share between threads. The SDK retries 429 and 5xx, and heeds Retry-After."""

    def __init__(
        self, *, model: str, base_url: str | None, api_key_env: str, timeout: float
    ) -> None:
        with needs("lab"):
            import openai
        self._model = model
        self._key = os.environ.get(api_key_env, "").strip()
        base_url = base_url or os.environ.get("OPENAI_BASE_URL") or None
        if not self._key and base_url is None:
            raise EndpointUnusable(
                f"set {api_key_env}, or give the judge the base_url of a server that needs no key"
            )
        self._key_name = api_key_env
        self._sdk = openai.OpenAI(base_url=base_url, api_key=self._key or "none", timeout=timeout)

    def close(self) -> None:
        self._sdk.close()

    def chat(self, messages: list[dict[str, str]], options: dict[str, Any]) -> Reply:
        """One completion. Only `options` are sent, as servers differ in what they accept."""
        import openai

        try:
            body = self._sdk.post(
                "/chat/completions",
                body={"model": self._model, "messages": messages, **options},
                cast_to=object,
            )
        except openai.APIStatusError as error:
            problem = self._safe(f"HTTP {error.status_code}: {error.body or error.message}")
            if error.status_code in (401, 403):
                raise EndpointUnusable(
                    f"the key in {self._key_name} was refused ({problem})"
                ) from None
            if error.status_code == 404:
                raise EndpointUnusable(
                    f"no model {self._model} at this base_url ({problem})"
                ) from None
            raise CallFailed(problem) from None
        except openai.APITimeoutError:
            raise CallFailed("no reply within the timeout") from None
        except (openai.OpenAIError, ValueError) as error:
            raise CallFailed(self._safe(f"no usable reply: {error.__cause__ or error}")) from None
        try:
            return self._reply(body)
        except (LookupError, TypeError, AttributeError):
            raise CallFailed(self._safe(f"not a chat completion: {body}")) from None

    def _reply(self, body: Any) -> Reply:
        choice = body["choices"][0]
        usage = body.get("usage") or {}
        text, refusal = (choice["message"].get(key) for key in ("content", "refusal"))
        return Reply(
            text=text and self._keyless(text),
            refusal=refusal and self._keyless(refusal),
            finish_reason=choice.get("finish_reason"),
            model=body.get("model") or self._model,
            input_tokens=usage.get("prompt_tokens"),
            output_tokens=usage.get("completion_tokens"),
        )

    def _keyless(self, text: str) -> str:
        """Servers echo keys in their errors, and replies are stored. A short key is a placeholder."""
        text = text.encode(errors="replace").decode()
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def _safe(self, text: str) -> str:
        return clip(self._keyless(text), 400)
