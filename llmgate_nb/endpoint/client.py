"""Chat completions from any OpenAI-compatible endpoint."""

import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ..common import guard
from ..common.errors import LlmgateError
from ..common.extras import needs
from ..common.jsontext import clip

# How servers word a 400 or a 429 that every other call would get too.
_HOPELESS = re.compile(
    r"(?i)insufficient_quota|unsupported.(parameter|value)|unknown (name|parameter|model)|unrecognized request"
    r"|(invalid|incorrect|valid).(api.key|model)|model.{0,80}(not.found|not exist|not.supported)"
)


class CallFailed(LlmgateError):
    """This call got no answer; the next one may."""


class EndpointUnusable(LlmgateError):
    """No call can succeed until the key, the address or the model's name is mended."""


class Token(NamedTuple):
    text: str
    candidates: dict[str, float]  # The log-probability of each text that could have stood here.


class _NoRetry(BaseException):
    """Not an Exception, which the SDK would answer with another retry."""


class Reply(NamedTuple):
    text: str | None
    refusal: str | None
    finish_reason: str | None
    model: str
    input_tokens: int | None
    output_tokens: int | None
    tokens: list[Token]  # Empty unless log-probabilities were asked for and given.
    tool_calls: Any = None


class Client:
    """Safe to share between threads. The SDK retries 429 and 5xx, and heeds Retry-After."""

    def __init__(
        self,
        *,
        model: str,
        base_url: str | None,
        api_key_env: str,
        timeout: float,
        retries: int,
        may_retry: Callable[[], bool],
    ) -> None:
        with needs("endpoint"):
            import openai
        self._model = model
        self._key = os.environ.get(api_key_env, "").strip()
        base_url = base_url or os.environ.get("OPENAI_BASE_URL") or None
        if not self._key and base_url is None:
            raise EndpointUnusable(
                f"set {api_key_env}, or give the base_url of a server that needs no key"
            )
        self._key_name = api_key_env
        self._may_retry = may_retry
        self._sdk = openai.OpenAI(
            base_url=base_url,
            api_key=self._key or "none",
            timeout=timeout,
            max_retries=retries,
            http_client=openai.DefaultHttpxClient(event_hooks={"request": [self._count_retry]}),
        )

    def _count_retry(self, request: Any) -> None:
        if request.headers.get("x-stainless-retry-count", "0") != "0" and not self._may_retry():
            raise _NoRetry

    def close(self) -> None:
        self._sdk.close()

    def chat(self, messages: list[dict[str, Any]], options: dict[str, Any]) -> Reply:
        """One completion. Only `options` are sent, as servers differ in what they accept."""
        import openai

        guard.refuse(
            "call a model"
        )  # On a connection that is already open, nothing else would see it.
        try:
            body = self._sdk.post(
                "/chat/completions",
                body={"model": self._model, "messages": messages, **options},
                cast_to=object,
            )
        except _NoRetry:
            raise CallFailed("the call failed, and max_calls leaves no room for a retry") from None
        except openai.APIStatusError as error:
            raise self._status_error(error.status_code, str(error.body or error.message)) from None
        except openai.APITimeoutError:
            raise CallFailed("no reply within the timeout") from None
        except (openai.OpenAIError, ValueError) as error:
            cause = error.__cause__ or error
            if type(cause).__name__ in ("ConnectError", "UnsupportedProtocol"):
                raise EndpointUnusable(
                    self._safe(f"{self._sdk.base_url} cannot be reached: {cause}")
                ) from None
            raise CallFailed(self._safe(f"no usable reply: {cause}")) from None
        try:
            return self._reply(body)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise CallFailed(self._safe(f"not a chat completion: {body}")) from None

    def _status_error(self, status: int, body: str) -> LlmgateError:
        problem = self._safe(f"HTTP {status}: {body}")
        if status == 401 or (status == 403 and not re.search("(?i)moderat|flagged", body)):
            return EndpointUnusable(f"the key in {self._key_name} was refused ({problem})")
        if status == 404:
            return EndpointUnusable(f"there is no model {self._model} at this base_url ({problem})")
        if status == 402 or (status < 500 and _HOPELESS.search(body)):
            return EndpointUnusable(f"the endpoint refuses this key, model or settings ({problem})")
        return CallFailed(problem)

    def _reply(self, body: Any) -> Reply:
        choice = body["choices"][0]
        usage = body.get("usage") or {}
        text, refusal = (choice["message"].get(key) for key in ("content", "refusal"))
        return Reply(
            text=text and self._keyless(text),
            refusal=refusal and self._keyless(refusal),
            finish_reason=choice.get("finish_reason"),
            tool_calls=choice["message"].get("tool_calls"),
            model=str(body.get("model") or self._model),
            input_tokens=_whole(usage.get("prompt_tokens")),
            output_tokens=_whole(usage.get("completion_tokens")),
            tokens=[
                Token(
                    str(token["token"]),
                    {
                        str(t["token"]): float(t["logprob"])
                        for t in [*(token.get("top_logprobs") or ()), token]
                        if t["logprob"] is not None
                    },
                )
                for token in (choice.get("logprobs") or {}).get("content") or ()
            ],
        )

    def _keyless(self, text: str) -> str:
        """Servers echo keys in their errors, and replies are stored. A short key is a placeholder."""
        text = text.encode(errors="replace").decode()
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def _safe(self, text: str) -> str:
        return clip(self._keyless(text), 400)


def _whole(tokens: Any) -> int | None:
    return None if tokens is None else int(tokens)
