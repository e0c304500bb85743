"""Send a new request on to the real service. Only recording imports this, and no gate."""

import re
import time
from http.cookiejar import DefaultCookiePolicy
from urllib.parse import unquote, urljoin, urlsplit

import requests
from msgspec.structs import replace
from requests.adapters import HTTPAdapter

from ...cases.conversation import model_asked, usage_of
from ...common.errors import LlmgateError
from ...common.secrets import PLACEHOLDER, Secrets
from ..environment import Environment
from ..providers import key_variables
from ..recipe import Recipe
from ..worker.messages import LOOPBACK
from .bad_replies import excerpt, is_about_the_key, may_be_a_failure, problem_with
from .bodies import Body, body_of
from .calls import Call, Incoming, Outgoing, Request, is_model_call
from .certificates import Bundle
from .exchange import Forwarded, refusal
from .proxy import users_proxy

_MOST_AT_ONCE = 64
# These describe the connection to our server, and not the request.
_NOT_FORWARDED = re.compile(
    "host|connection|keep-alive|te|upgrade|expect|proxy-.*|content-length"
    "|(?:accept|transfer|x-consumed-content)-encoding"
)
# A model's other headers say how busy it is and whose account this is.
_OF_A_MODEL = re.compile("content-type|location|x-amzn-errortype|x-amzn-bedrock-.*-token-count")
# Another service may say anything in a header, such as where its next page is. These are left out.
_NOT_NEEDED = re.compile(
    # About the connection, which is not the app's.
    "connection|keep-alive|trailer|upgrade|(?:transfer|content)-encoding|content-length|alt-svc|via"
    # For browsers and caches.
    "|age|vary|expires|pragma|.*cache.*|nel|p3p|report.*|.*-policy.*|access-control-.*|timing-.*"
    "|strict-transport-security|x-(?:frame-options|xss-protection|content-type-options|robots-tag)"
    # New in each reply.
    "|date|server.*|.*-(?:ms|time|timer|runtime)|.*(?:request|trace|correlation|span).*|.*rate-?limit.*"
    "|(?:x-)?(?:cf|envoy|amz-cf|amz-id|served|powered|fastly|akamai|edge|guploader|vercel-id)(?:-.*)?"
    # About the user's account or machine.
    "|.*(?:organi[sz]ation|project|account|forwarded|client-ip|real-ip).*"
)
_OF_A_LIVE_RUN = ("set-cookie", "retry-after", "retry-after-ms", "x-should-retry")
# Cloudflare adds these in front of many providers. No client needs them, and an SDK that puts the
# headers in its result would give another output in a gate, where there are no cookies.
_UNNEEDED_COOKIES = ("__cf_bm=", "_cfuvid=")


class KeyMissing(LlmgateError):
    """A new request carries the placeholder. The message says what to do about it."""


class Forwarder:
    def __init__(self, recipe: Recipe, environment: Environment) -> None:
        self._environment, self._timeout = environment, recipe.keys.timeout
        self._variables = environment.users
        self._named = {name: given.rstrip("/") for name, given in recipe.replay.services.items()}
        self._real = {
            name: _address(name, self._variables.get(name, named))
            for name, named in self._named.items()
        }
        self._reached: set[str] = set()
        self._session, self._trusted = requests.Session(), Bundle(self._variables)
        # A ~/.netrc would replace the app's own credentials.
        self._session.trust_env, self._session.verify = False, self._trusted.path
        self._session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=_MOST_AT_ONCE))

    def close(self) -> None:
        self._session.close()
        self._trusted.close()

    def should_ask_again(self, call: Call) -> bool:
        """Whether a stored reply may be a failure, or came from a server that is not today's."""
        service = call.request.service
        if service not in self._real:
            return bool(service) and may_be_a_failure(call)
        # One server on this machine must not replace what another has answered.
        today = self._origin(service)
        is_local = urlsplit(f"//{today}").hostname in LOOPBACK
        is_from_elsewhere = call.origin not in ("", today) and not is_local
        return is_from_elsewhere or may_be_a_failure(call)

    def has_key_for(self, service: str) -> bool:
        """A server of one's own, such as llama.cpp, may need none."""
        is_plain = self._real.get(service, service).startswith("http://")
        return is_plain or self._environment.has_a_key_for(service)

    def send(self, incoming: Incoming, request: Request, secrets: Secrets) -> Forwarded:
        """Raises if no call can succeed."""
        service, start = incoming.service, time.perf_counter()
        url = self._url(incoming, request)
        host = f"{service} ({_host(url)})" if service in self._named else service
        proxy = users_proxy(url, self._variables)
        if _lacks_key(incoming) and url.startswith("https://"):
            raise _missing_key(service)
        sent = {k: v for k, v in incoming.headers.items() if not _NOT_FORWARDED.fullmatch(k)}
        try:
            response = self._session.request(
                incoming.method,
                url,
                headers=sent,
                data=incoming.content,
                timeout=self._timeout,
                allow_redirects=False,
                proxies={"all": proxy} if proxy else {},
            )
        except requests.RequestException as error:  # Its own text quotes the query.
            if service not in self._reached and isinstance(error, requests.ConnectionError):
                raise LlmgateError(f"{host} cannot be reached: {_cause(error, proxy)}") from None
            problem = f"{host} gave no reply: {type(error).__name__}"
            outgoing = refusal(problem, 502)
            reply = Body(text=outgoing.content.decode())
            call = Call(case="", request=request, status=502, reply=reply, ms=0)
            return Forwarded(outgoing, call, problem)
        self._reached.add(service)
        ms = round(1000 * (time.perf_counter() - start))
        status, is_models = response.status_code, is_model_call(request)
        headers = self._headers(service, response, is_models)
        whole = self._with_named_address(service, response.content)
        outgoing = Outgoing(status, [*headers.items(), *_for_the_live_run(response)], whole)
        headers = secrets.headers(headers)
        content = secrets.reply(whole, is_models=is_models)
        text = content.decode(errors="replace")
        said = f"answered HTTP {status}: {excerpt(text)}"
        if is_about_the_key(request, status, text):
            if _lacks_key(incoming):
                raise _missing_key(service)
            raise LlmgateError(secrets.error(f"the key was refused: {host} {said}"))
        if (usage := usage_of(text)) and not usage.model:
            usage = replace(usage, model=model_asked(request.path, request.json))
        call = Call(
            case="",
            request=request,
            status=status,
            headers=headers,
            reply=body_of(content, headers.get("content-type", "")),
            ms=ms,
            usage=usage,
            origin=self._origin(service),
        )
        asks_for_retry = response.headers.get("x-should-retry") == "true" and not response.ok
        failed = said if asks_for_retry else problem_with(call)
        return Forwarded(outgoing, call, f"{host} {failed}" if failed else "")

    def _origin(self, service: str) -> str:
        real = self._real.get(service, "")
        return "" if real == self._named.get(service, "") else _host(real)

    def _url(self, incoming: Incoming, request: Request) -> str:
        service, query = incoming.service, f"?{incoming.query}" if incoming.query else ""
        if service not in self._named:
            return f"{'' if '://' in service else 'https://'}{service}{incoming.path}{query}"
        prefix = urlsplit(self._named[service]).path
        is_inside = f"{incoming.path}/".startswith(f"{prefix}/")
        if not is_inside or ".." in unquote(incoming.path).split("/"):
            raise LlmgateError(
                f"the app sent {request}, which is outside {self._named[service]}; "
                "name a shorter address under `services`"
            )
        return f"{self._real[service]}{incoming.path.removeprefix(prefix)}{query}"

    def _with_named_address(self, service: str, content: bytes) -> bytes:
        """A reply may name its own server. If a variable chose that, CI knows only the recipe's."""
        if not self._origin(service):
            return content
        real, named = f"{self._real[service]}/", f"{self._named[service]}/"
        return content.replace(real.encode(), named.encode())

    def _headers(
        self, service: str, response: requests.Response, is_models: bool
    ) -> dict[str, str]:
        headers = _needed_headers(response, is_models=is_models)
        # A redirect within the service must lead back to our server.
        if "location" in headers and service in self._real:
            target, real = urljoin(response.url, headers["location"]), self._real[service]
            if f"{target}/".startswith((f"{real}/", f"{real}?")):
                target = urlsplit(self._named[service]).path + target.removeprefix(real)
                target = target if target.startswith("/") else f"/{target}"
            headers["location"] = target
        return {
            name: self._with_named_address(service, value.encode()).decode()
            for name, value in headers.items()
        }


def _cause(error: requests.ConnectionError, proxy: str | None) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        said = re.search(r"certificate verify failed: ([^(]+)", str(error))
        if not said:
            return "it made no secure connection; see whether its address starts with http://"
        return (
            f"its certificate was not accepted ({said[1].strip()}). If your company has an authority of its "
            "own, set SSL_CERT_FILE to the file with that authority's certificate"
        )
    if proxy and isinstance(error, requests.exceptions.ProxyError):
        said = re.search(r"Tunnel connection failed: ([\w ]+)", str(error))
        return f"your proxy, {_host(proxy)}, {f'answered {said[1]}' if said else 'gave no answer'}"
    return type(error).__name__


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
    return KeyMissing(f"set {next(iter(key_variables(service)), f'the key for {service}')}")


def _needed_headers(response: requests.Response, *, is_models: bool) -> dict[str, str]:
    """Those that are stored, once their secrets are masked."""
    headers = sorted((name.lower(), value) for name, value in response.headers.items())
    size = [pair for pair in headers if pair[0] == "content-length"]
    return dict(size if response.request.method == "HEAD" else []) | {
        name: value
        for name, value in headers
        if name not in _OF_A_LIVE_RUN
        if (_OF_A_MODEL.fullmatch(name) if is_models else not _NOT_NEEDED.fullmatch(name))
    }


def _for_the_live_run(response: requests.Response) -> list[tuple[str, str]]:
    """Those that a replay has no use for, and that are never stored."""
    return [
        (name, value)
        for name in _OF_A_LIVE_RUN
        for value in response.raw.headers.getlist(name)
        if not value.startswith(_UNNEEDED_COOKIES)
    ]
