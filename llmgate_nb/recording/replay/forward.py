"""Send a new request on to the real service. Only recording imports this, and no gate."""

import asyncio
import re
import time
from collections.abc import Callable
from concurrent.futures import Future
from http.cookiejar import DefaultCookiePolicy
from threading import Thread
from urllib.parse import unquote, urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter

from ...cases.conversation import usage_of
from ...common.errors import LlmgateError
from ...common.secrets import PLACEHOLDER, Secrets
from ..environment import Environment, key_variable
from ..recipe import Recipe
from ..worker.messages import LOOPBACK
from .bad_replies import excerpt, is_about_the_key, may_be_a_failure, problem_with
from .bodies import Body, body_of
from .calls import Call, Incoming, Outgoing, Request, is_model_call
from .exchange import Forwarded, refusal

_MOST_AT_ONCE = 64
# These describe the connection to our server, and not the request.
_NOT_FORWARDED = re.compile(
    "host|connection|keep-alive|te|upgrade|expect|proxy-.*|content-length"
    "|(?:accept|transfer|x-consumed-content)-encoding"
)
_STORED_HEADERS = ("content-type", "location")
_PASSED_ON_HEADERS = ("set-cookie", "retry-after", "retry-after-ms", "x-should-retry")
# Cloudflare adds these in front of many providers. No client needs them, and an SDK that puts the
# headers in its result would give another output in a gate, where there are no cookies.
_UNNEEDED_COOKIES = ("__cf_bm=", "_cfuvid=")


class KeyMissing(LlmgateError):
    """A new request carries the placeholder. The message says what to do about it."""


class Forwarder:
    def __init__(self, recipe: Recipe, environment: Environment) -> None:
        self._variables, self._timeout = environment.users, recipe.keys.timeout
        self._named = {name: given.rstrip("/") for name, given in recipe.replay.services.items()}
        self._real = {
            name: _address(name, self._variables.get(name, named))
            for name, named in self._named.items()
        }
        self._reached: set[str] = set()
        self._session = requests.Session()
        self._session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=_MOST_AT_ONCE))

    def close(self) -> None:
        self._session.close()

    def should_ask_again(self, call: Call) -> bool:
        """Whether a stored reply may be a failure, or came from a server that is not today's."""
        service = call.request.service
        if service not in self._real:
            return False
        # One server on this machine must not replace what another has answered.
        today = self._origin(service)
        is_local = urlsplit(f"//{today}").hostname in LOOPBACK
        is_from_elsewhere = call.origin not in ("", today) and not is_local
        return is_from_elsewhere or may_be_a_failure(call)

    def has_key_for(self, service: str) -> bool:
        """A server of one's own, such as llama.cpp, may need none."""
        name = key_variable(service)
        return not name or name in self._variables or self._real[service].startswith("http://")

    async def send(self, incoming: Incoming, request: Request, secrets: Secrets) -> Forwarded:
        """Raises if no call can succeed."""
        return await _in_a_thread(lambda: self._send(incoming, request, secrets))

    def _send(self, incoming: Incoming, request: Request, secrets: Secrets) -> Forwarded:
        service, start = incoming.service, time.perf_counter()
        url = self._url(incoming, request)
        host = f"{service} ({_host(url)})"
        if _lacks_key(incoming) and url.startswith("https://"):
            raise _missing_key(service)
        try:
            response = self._session.request(
                incoming.method,
                url,
                headers={
                    k: v for k, v in incoming.headers.items() if not _NOT_FORWARDED.fullmatch(k)
                },
                data=incoming.content,
                timeout=self._timeout,
                allow_redirects=False,
                # Otherwise a ~/.netrc would replace the app's own credentials.
                auth=None if urlsplit(url).username else lambda prepared: prepared,
            )
        except requests.RequestException as error:  # Its own text quotes the query.
            if service not in self._reached and isinstance(error, requests.ConnectionError):
                raise LlmgateError(f"{host} cannot be reached: {type(error).__name__}") from None
            problem = f"{host} gave no reply: {type(error).__name__}"
            outgoing = refusal(problem, 502)
            reply = Body(text=outgoing.content.decode())
            call = Call(case="", request=request, status=502, reply=reply, ms=0)
            return Forwarded(outgoing, call, problem)
        self._reached.add(service)
        ms = round(1000 * (time.perf_counter() - start))
        status, headers = response.status_code, self._headers(service, response)
        passed_on = [
            (n, v)
            for n in _PASSED_ON_HEADERS
            for v in response.raw.headers.getlist(n)
            if not v.startswith(_UNNEEDED_COOKIES)
        ]
        outgoing = Outgoing(status, [*headers.items(), *passed_on], response.content)
        content = secrets.reply(response.content, is_models=is_model_call(request))
        text = content.decode(errors="replace")
        said = f"answered HTTP {status}: {excerpt(text)}"
        if is_about_the_key(request, status, text):
            if _lacks_key(incoming):
                raise _missing_key(service)
            raise LlmgateError(secrets.error(f"the key was refused: {host} {said}"))
        if "location" in headers:
            headers["location"] = secrets.address(headers["location"])
        call = Call(
            case="",
            request=request,
            status=status,
            headers=headers,
            reply=body_of(content, headers.get("content-type", "")),
            ms=ms,
            usage=usage_of(text),
            origin=self._origin(service),
        )
        asks_for_retry = response.headers.get("x-should-retry") == "true" and not response.ok
        failed = said if asks_for_retry else problem_with(call)
        return Forwarded(outgoing, call, f"{host} {failed}" if failed else "")

    def _origin(self, service: str) -> str:
        real = self._real[service]
        return "" if real == self._named[service] else _host(real)

    def _url(self, incoming: Incoming, request: Request) -> str:
        prefix = urlsplit(self._named[incoming.service]).path
        is_inside = f"{incoming.path}/".startswith(f"{prefix}/")
        if not is_inside or ".." in unquote(incoming.path).split("/"):
            raise LlmgateError(
                f"the app sent {request}, which is outside {self._named[incoming.service]}; "
                "name a shorter address under `services`"
            )
        query = f"?{incoming.query}" if incoming.query else ""
        return f"{self._real[incoming.service]}{incoming.path.removeprefix(prefix)}{query}"

    def _headers(self, service: str, response: requests.Response) -> dict[str, str]:
        headers = {n: response.headers[n] for n in _STORED_HEADERS if n in response.headers}
        if "location" in headers:  # A redirect within the service must lead back to our server.
            target, real = urljoin(response.url, headers["location"]), self._real[service]
            if f"{target}/".startswith((f"{real}/", f"{real}?")):
                target = urlsplit(self._named[service]).path + target.removeprefix(real)
                target = target if target.startswith("/") else f"/{target}"
            headers["location"] = target
        return headers


def _in_a_thread(work: Callable[[], Forwarded]) -> asyncio.Future[Forwarded]:
    """Unlike a pool's thread, a daemon does not keep the process alive while a provider hangs."""
    done: Future[Forwarded] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            done.set_result(work())
        except Exception as error:
            done.set_exception(error)

    Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(done)


def _host(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def _address(service: str, given: str) -> str:
    address = given.strip()
    if not re.match(r"https?://[^/?#]+(/[^?#]*)?\Z", address):
        raise LlmgateError(f"{service} is set, but not to an http or https address with no query")
    return address.rstrip("/")


def _lacks_key(incoming: Incoming) -> bool:
    """An SDK may send a real token beside the placeholder, as Anthropic's does."""
    sent = (incoming.query, *incoming.headers.values())
    token = incoming.headers.get("authorization", PLACEHOLDER)
    return PLACEHOLDER in token and any(PLACEHOLDER in text for text in sent)


def _missing_key(service: str) -> KeyMissing:
    return KeyMissing(f"set {key_variable(service) or f'the key for {service}'}")
