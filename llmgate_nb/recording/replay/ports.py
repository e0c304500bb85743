"""The ports of one lane, and what becomes of each connection and request that the app sends there."""

from collections.abc import Callable
from http import HTTPStatus
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ..worker.messages import (
    Effect,
    is_allowed,
)
from .calls import (
    Incoming,
    Outgoing,
)
from .exchange import Exchange, refusal
from .proxy import Proxy
from .routes import Routes, address_of, as_to_a_host, origin_of
from .senders import Senders
from .server import HOST, Server

if TYPE_CHECKING:
    from .play import Play

_DISTRUST = (
    "llmgate-nb: a client of the app did not accept our certificate for one of the `hosts`. "
    "Have it trust the file that SSL_CERT_FILE names, or give it an address under `services`."
)


class Ports:
    """`variables` lead the app here. `refused` and `remarks` are of the case in `exchange`."""

    def __init__(self, play: "Play", server: Server, routes: Routes) -> None:
        self._routes, self._allowed = routes, play.allowed["connections"]
        self.senders, services = Senders(), play.recipe.replay.services
        ports = {service: server.listen(service, self._answer) for service in services}
        proxy = Proxy(routes, self._may_pass, self._note_distrust, play.users)
        proxy_port = server.listen_as_proxy(proxy.take, self._answer_as_a_host)
        self.numbers = [*ports.values(), proxy_port]
        # Each of our addresses, with the real one that it stands for.
        self._real = {f"http://{HOST}:{ports[name]}": origin_of(services[name]) for name in ports}
        self.variables = routes.variables(play.variables, proxy_port, ports.values(), play.kept)
        self.variables |= {
            service: f"http://{HOST}:{ports[service]}{urlsplit(address).path}"
            for service, address in services.items()
        }

    def begin(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self.refused: list[Effect] = []
        self.remarks: list[str] = []

    def with_real_addresses(self, content: bytes) -> bytes:
        """An SDK may put its address in a result or an error, and our port is new in each run."""
        for ours, real in self._real.items():
            content = content.replace(ours.encode(), real.encode())
        return content

    async def _answer(self, incoming: Incoming, is_awaited: Callable[[], bool]) -> Outgoing:
        if _listens_for_ever(incoming):
            return refusal(
                "a stream that never ends cannot be stored", HTTPStatus.METHOD_NOT_ALLOWED
            )
        content = self.with_real_addresses(incoming.content)
        incoming = incoming._replace(content=content, sender=self.senders.take(incoming.port))
        return await self._exchange.answer(incoming, is_awaited)

    async def _answer_as_a_host(
        self, incoming: Incoming, is_awaited: Callable[[], bool]
    ) -> Outgoing:
        incoming = incoming._replace(service=origin_of(incoming.service))
        routed, address = self._routes.of(incoming), address_of(incoming.service)
        if isinstance(routed, Outgoing):
            return routed
        if routed or self._exchange.is_running_a_function:
            return await self._answer(routed or as_to_a_host(incoming), is_awaited)
        self._refuse(address)
        return refusal(f"the recipe's `hosts` does not list {address}", HTTPStatus.FORBIDDEN)

    def _may_pass(self, address: str) -> bool:
        is_ours = f"http://{address}" in self._real
        if is_ours or is_allowed_address(address, self._allowed):
            return True
        if not self._exchange.is_running_a_function:
            self._refuse(address)
        return self._exchange.is_running_a_function

    def _refuse(self, address: str) -> None:
        self.refused.append(Effect("connections", address, "", "", is_http=True))

    def _note_distrust(self) -> None:
        self.remarks = [_DISTRUST]


def is_allowed_address(address: str, allowed: list[str]) -> bool:
    host, _, port = address.rpartition(":")
    return is_allowed([host], port, allowed)


def _listens_for_ever(incoming: Incoming) -> bool:
    """An MCP client asks for such a stream, and goes on without it if the answer is 405."""
    headers = incoming.headers
    is_mcp = any(name.startswith("mcp-") for name in headers) and "last-event-id" not in headers
    return is_mcp and incoming.method == "GET" and "event-stream" in headers.get("accept", "")
