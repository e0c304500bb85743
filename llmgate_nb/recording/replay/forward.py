"""Send a new request on to the real service. Only recording imports this, and no gate."""

import asyncio
import re
import time
from collections.abc import Callable, Container
from concurrent.futures import ThreadPoolExecutor
from http.cookiejar import DefaultCookiePolicy
from urllib.parse import unquote, urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter

from ...cases.conversation import failure_in_reply, usage_of
from ...common.errors import LlmgateError
from ...common.jsontext import clip
from ...endpoint.client import refuses_the_key
from ..recipe import Recipe
from .bodies import body_of
from .calls import Call, Incoming, Outgoing, Request
from .credentials import Scrubber
from .environment import PLACEHOLDER, key_variable, replay_keys, stand_ins, users_variables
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


class Forwarder:
    """`stop` is set once no call can succeed, and nothing more is sent after that."""

    def __init__(self, recipe: Recipe, keep: Callable[[Call], None]) -> None:
        services, self._variables = replay_keys(recipe).services, users_variables(recipe)
        self._named = {name: address.rstrip("/") for name, address in services.items()}
        self._real = {
            name: _address(name, self._variables.get(name, named))
            for name, named in self._named.items()
        }
        self._scrubber = Scrubber(stand_ins(recipe, self._variables))
        self._timeout, self._keep = recipe.keys.timeout, keep
        self._reached: set[str] = set()
        self._pool = ThreadPoolExecutor(_MOST_AT_ONCE)
        self._session = requests.Session()
        self._session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=_MOST_AT_ONCE))
        self.stop: LlmgateError | None = None

    def close(self) -> None:
        self._pool.shutdown()
        self._session.close()

    async def __call__(
        self, case: str, incoming: Incoming, request: Request, has_raced: Callable[[], bool]
    ) -> Forwarded:
        if self.stop is None:
            try:
                return await asyncio.wrap_future(
                    self._pool.submit(self._send, case, incoming, request, has_raced)
                )
            except LlmgateError as error:
                self.stop = self.stop or error
        return Forwarded(refusal(str(self.stop)), None, str(self.stop))

    def _send(
        self, case: str, incoming: Incoming, request: Request, has_raced: Callable[[], bool]
    ) -> Forwarded:
        service, start = incoming.service, time.perf_counter()
        url = self._url(incoming, request)
        host = f"{service} ({urlsplit(url).netloc.rpartition('@')[2]})"
        # A server of one's own, such as llama.cpp, may need no key.
        if _lacks_key(incoming) and url.startswith("https://"):
            raise _missing_key(service, case, self._variables)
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
            problem = f"{host} gave no reply: {type(error).__name__}"
            if service not in self._reached and isinstance(error, requests.ConnectionError):
                raise LlmgateError(f"{host} cannot be reached: {type(error).__name__}") from None
            return Forwarded(refusal(problem, 502), None, problem)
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
        content = self._scrubber.reply(response.content, incoming)
        text = content.decode(errors="replace")
        problem = f"{host} answered HTTP {status}: {clip(' '.join(text.split()), 300)}"
        if refuses_the_key(status, text):
            if _lacks_key(incoming):
                raise _missing_key(service, case, self._variables)
            raise LlmgateError(f"the key was refused: {problem}")
        asks_for_retry = response.headers.get("x-should-retry") == "true" and not response.ok
        if status in (408, 425, 429) or status >= 500 or asks_for_retry:
            return Forwarded(outgoing, None, problem)
        if status == 200 and (failed := failure_in_reply(text)):
            return Forwarded(outgoing, None, f"{host} answered with an error: {clip(failed, 300)}")
        call = Call(
            case=case,
            request=request,
            status=status,
            headers=headers,
            reply=body_of(content, headers.get("content-type", "")),
            ms=ms,
            usage=usage_of(text),
            raced=has_raced(),  # The next `record` may take this call from the journal.
        )
        self._keep(call)
        return Forwarded(outgoing, call)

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
            headers["location"] = self._scrubber.address(target)
        return headers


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


def _missing_key(service: str, case: str, variables: Container[str]) -> LlmgateError:
    who = f"case {case}" if case else "importing the app"
    name = key_variable(service)
    if name and name in variables:
        return LlmgateError(
            f"{who} sends {service} a token from a stored reply, where tokens are not kept; "
            "record with --fresh"
        )
    return LlmgateError(
        f"{who} makes a new request, which needs a key: set {name or f'the key for {service}'}"
    )
