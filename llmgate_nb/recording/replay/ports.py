"""The ports of one lane, and what becomes of each connection and request that the app sends there."""

from http import HTTPStatus
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ..worker.messages import Effect, is_allowed, new_numbers
from .calls import Incoming, Outgoing
from .exchange import Exchange, refusal
from .proxy import Proxy
from .routes import Routes, address_of, as_to_a_host, origin_of
from .server import HOST, Server

if TYPE_CHECKING:
    from .play import Play

_MUTED = Outgoing(200, [("Content-Type", "application/json")], b"{}")


class Ports:
    """`variables` lead the app here. `refused` and `remarks` are of the case in `exchange`."""

    def __init__(self, play: "Play", server: Server, routes: Routes) -> None:
        self._routes, self._allowed = routes, play.allowed["connections"]
        # A `function`'s process notes there which task has last sent through each of its ports,
        # and that it has stopped an effect.
        self.senders_path, self._senders = new_numbers(1 << 16)
        self.stops_path, self._stops = new_numbers(1)
        services = play.recipe.replay.services
        ports = {service: server.run(server.listen(service, self._answer)) for service in services}
        own = {f"{HOST}:{port}" for port in ports.values()}
        proxy = Proxy(routes, own, self._may_pass, self._remark, play.users)
        proxy_port = server.run(server.listen_as_proxy(proxy.take, self._answer_as_a_host))
        self.numbers = [*ports.values(), proxy_port]
        # Each of our addresses, with the real one that it stands for.
        self._real = {f"http://{HOST}:{ports[name]}": origin_of(services[name]) for name in ports}
        self.variables = routes.variables(play.variables, proxy_port, ports.values(), play.kept)
        self.variables |= {
            service: f"http://{HOST}:{ports[service]}{urlsplit(address).path}"
            for service, address in services.items()
        }

    def begin(self, exchange: Exchange) -> None:
        self._exchange, self._stops[0] = exchange, 0
        self.refused: list[Effect] = []
        self.remarks: list[str] = []

    def was_stopped(self) -> bool:
        return bool(self.refused or self._stops[0])

    def with_real_addresses(self, content: bytes) -> bytes:
        """An SDK may put its address in a result or an error, and our port is new in each run."""
        for ours, real in self._real.items():
            content = content.replace(ours.encode(), real.encode())
        return content

    async def _answer(self, incoming: Incoming) -> Outgoing:
        if self._routes.is_muted(incoming):
            return _MUTED
        if _listens_for_ever(incoming):
            return refusal(
                "a stream that never ends cannot be stored", HTTPStatus.METHOD_NOT_ALLOWED
            )
        content = self.with_real_addresses(incoming.content)
        sender, self._senders[incoming.port] = self._senders[incoming.port], 0
        return await self._exchange.answer(incoming._replace(content=content, sender=sender))

    async def _answer_as_a_host(self, incoming: Incoming) -> Outgoing:
        incoming = incoming._replace(service=origin_of(incoming.service))
        routed, address = self._routes.of(incoming), address_of(incoming.service)
        if self._routes.is_muted(incoming):
            return _MUTED
        if routed or self._exchange.is_running_a_function:
            return await self._answer(routed or as_to_a_host(incoming))
        self._refuse(address)
        return refusal(f"the recipe's `hosts` does not list {address}", HTTPStatus.FORBIDDEN)

    def _may_pass(self, address: str) -> bool:
        if is_allowed_address(address, self._allowed):
            return True
        if not self._exchange.is_running_a_function:
            self._refuse(address)
        return self._exchange.is_running_a_function

    def _refuse(self, address: str) -> None:
        self.refused.append(Effect("connections", address, "", "", is_http=True))

    def _remark(self, text: str) -> None:
        self.remarks = [text]


def is_allowed_address(address: str, allowed: list[str]) -> bool:
    host, _, port = address.rpartition(":")
    return is_allowed([host], port, allowed)


def _listens_for_ever(incoming: Incoming) -> bool:
    """An MCP client asks for such a stream, and goes on without it if the answer is 405."""
    headers = incoming.headers
    is_mcp = any(name.startswith("mcp-") for name in headers) and "last-event-id" not in headers
    return is_mcp and incoming.method == "GET" and "event-stream" in headers.get("accept", "")
