"""Chat completions from any OpenAI-compatible endpoint."""

import os
import re
import threading
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any, NamedTuple

from ..cases.conversation import Text, UnknownShape, read_reply
from ..common import guard
from ..common.errors import LlmgateError
from ..common.extras import needs
from ..common.jsontext import clip, leaves, parse
from ..common.model_settings import ChatModel, ModelSettings
from ..common.secrets import is_filtered, refuses_the_key

# How servers word a 400 or a 429 that every other call would get too.
_HOPELESS = re.compile(
    r"(?i)unsupported.(parameter|value)|unknown (name|parameter|model)|unrecognized request"
    r"|(invalid|incorrect|valid).model|model.{0,80}(not.found|not exist|not.supported)"
)
_IMAGE = re.compile(r"(?i)image[_ ](url|input)")  # A model that takes none can judge other cases.
CUT_PROMPT_ADVICE = "give the model a longer context, as with OLLAMA_CONTEXT_LENGTH"


class CallFailed(LlmgateError):
    """This call got no answer; the next one may."""


class Rejected(CallFailed):
    """The endpoint did not take the request, or answered with something else than a completion."""


class Blocked(CallFailed):
    """The provider's content filter would not let this input through."""


class EndpointUnusable(LlmgateError):
    """No call can succeed until the key, the address or the model's name is fixed."""


class Token(NamedTuple):
    text: str
    candidates: dict[str, float]  # The log-probability of each text that could have stood here.


class _NoRetry(BaseException):
    """Not an Exception, which the SDK would answer with another retry."""


class Reply(NamedTuple):
    text: str | None
    refusal: str | None  # Empty where a content filter stopped the reply.
    cut_off: bool
    finish_reason: str | None
    model: str
    input_tokens: int | None
    output_tokens: int | None
    tokens: list[Token]  # Empty unless log-probabilities were asked for and given.
    calls: dict[str, Any]  # As the message holds them.


class Client:
    """Safe to share between threads. The SDK retries 429 and 5xx, and heeds Retry-After."""

    def __init__(
        self,
        settings: ModelSettings,
        *,
        timeout: float,
        retries: int,
        may_retry: Callable[[], bool] = lambda: True,
        variables: Mapping[str, str] = os.environ,
    ) -> None:
        with needs("endpoint"):
            import openai
        self._model, self._key_name = settings.model, settings.api_key_env
        self._key = settings.key(variables)
        if (address := settings.address(variables)) is None:
            raise EndpointUnusable(
                f"set {self._key_name}, or give the base_url of a server that needs no key"
            )
        self._may_retry = may_retry
        self._this_call = threading.local()
        self._sdk = openai.OpenAI(
            base_url=address,
            api_key=self._key or "none",
            timeout=timeout,
            max_retries=retries,
            http_client=openai.DefaultHttpxClient(
                event_hooks={
                    "request": [self._count_retry],
                    "response": [self._note_redirect, _expose_error],
                }
            ),
        )

    def _count_retry(self, request: Any) -> None:
        if self._this_call.was_sent and not self._may_retry():
            raise _NoRetry
        self._this_call.was_sent = True

    def _note_redirect(self, response: Any) -> None:
        """The request that follows one is no retry."""
        self._this_call.was_sent = not response.has_redirect_location

    def close(self) -> None:
        self._sdk.close()

    def chat(self, messages: list[dict[str, Any]], options: dict[str, Any]) -> Reply:
        """One completion. Only `options` are sent, as servers differ in what they accept."""
        import openai

        # On a connection that is already open, nothing else would see it.
        guard.refuse("call a model")
        self._this_call.was_sent = False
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
            raise Rejected(self._safe(f"no usable reply: {cause}")) from None
        try:
            return self._reply(body)
        except (LookupError, TypeError, AttributeError, ValueError, UnknownShape):
            raise Rejected(self._safe(f"not a chat completion: {body}")) from None

    def _status_error(self, status: int, body: str) -> LlmgateError:
        problem = self._safe(f"HTTP {status}: {body}")
        is_refused = refuses_the_key(status, body)
        if is_refused and status in (401, 403):
            return EndpointUnusable(f"the key in {self._key_name} was refused ({problem})")
        if status == 404:
            return EndpointUnusable(f"there is no model {self._model} at this base_url ({problem})")
        if is_refused or (status < 500 and _HOPELESS.search(body) and not _IMAGE.search(body)):
            return EndpointUnusable(f"the endpoint refuses this key, model or settings ({problem})")
        if is_filtered(status, body):
            return Blocked(f"stopped by a content filter ({problem})")
        is_temporary = status in (408, 429) or status >= 500
        return CallFailed(problem) if is_temporary else Rejected(problem)

    def _reply(self, body: Any) -> Reply:
        choice = body["choices"][0]
        usage = body.get("usage") or {}
        conversation, calls = read_reply(choice.get("message") or {}, choice.get("finish_reason"))
        [turn] = conversation.turns
        if "message" not in choice and turn.refusal is None:
            raise KeyError("message")
        if conversation.failure:
            raise CallFailed(conversation.failure)
        texts = [part.text for part in turn.parts if isinstance(part, Text)]
        return Reply(
            text=self._keyless("".join(texts)) if texts else None,
            refusal=turn.refusal and self._keyless(turn.refusal),
            cut_off=conversation.cut_off,
            finish_reason=choice.get("finish_reason"),
            calls=calls,
            model=str(body.get("model") or self._model),
            input_tokens=_whole(usage.get("prompt_tokens")),
            output_tokens=_output_tokens(usage),
            tokens=list(map(_token, (choice.get("logprobs") or {}).get("content") or ())),
        )

    def _keyless(self, text: str) -> str:
        """Servers echo keys in their errors, and replies are stored. A short key is a placeholder."""
        text = text.encode(errors="replace").decode()
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def _safe(self, text: str) -> str:
        return clip(self._keyless(text), 400)


def open_client(model: ChatModel, may_retry: Callable[[], bool]) -> closing[Client]:
    return closing(Client(model, timeout=model.timeout, retries=model.retries, may_retry=may_retry))


def _token(given: dict[str, Any]) -> Token:
    candidates = [
        t for t in [*(given.get("top_logprobs") or ()), given] if t["logprob"] is not None
    ]
    return Token(str(given["token"]), {str(t["token"]): float(t["logprob"]) for t in candidates})


def _whole(tokens: Any) -> int | None:
    return None if tokens is None else int(tokens)


def _output_tokens(usage: dict[str, Any]) -> int | None:
    """Gemini bills thinking as output, but counts it only in the total."""
    read, written, total = (
        _whole(usage.get(f"{kind}_tokens")) for kind in ("prompt", "completion", "total")
    )
    if read is None or total is None:
        return written
    return max(written or 0, total - read)


def _expose_error(response: Any) -> None:
    """OpenRouter answers 200 before the model has run, and puts a later error in the body.

    With the error's own status on the response, the SDK retries or raises as it does for any other.
    """
    if response.status_code != 200 or b'"error"' not in response.read():
        return
    try:
        body = parse(response.text)
        choice = (body.get("choices") or [{}])[0]
        error = body.get("error") or choice.get("error")
        if not error and choice.get("finish_reason") != "error":
            return
    except (LlmgateError, LookupError, TypeError, AttributeError):
        return  # Reading the reply will say what is wrong with it.
    codes = [str(error.get(key)) for key in ("code", "status")] if isinstance(error, dict) else []
    response.status_code = next((int(c) for c in codes if re.fullmatch(r"[45]\d\d", c)), 502)


def prompt_was_cut(messages: Any, input_tokens: int | None) -> bool:
    """Whether the server counted too few tokens to have read the whole prompt.

    Ollama drops what does not fit its context and says nothing. A word is at least one token, and
    a count that lands on the size of a context, for a text that seems longer, is no chance.
    """
    if not input_tokens:
        return False
    text = " ".join(leaves(messages))
    words = len(text.split())
    fills_context = any(0 <= 2**power - input_tokens <= 8 for power in range(11, 18))
    return words > max(1.1 * input_tokens, 500) or (
        fills_context and len(text) > 4.5 * input_tokens
    )
