"""The port to which the app's other connections come: as to a proxy, or led there by inside/.

A connection to one of the recipe's hosts is handed to our server. Any other is passed through
unread if the recipe allows it, and refused if not.
"""

import asyncio
import re
import socket
import ssl
from base64 import b64encode
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies

from .routes import Routes, address_of
from .server import Serve

_TLS = b"\x16"  # The first byte of a handshake.
_HTTP_OR_TLS = re.compile(rb"\x16|(?!PRI )[A-Z]+(?: |\Z)")  # HTTP/2 starts with PRI.
_DISTRUST = (
    "llmgate-nb: a client of the app did not accept our certificate for one of the `hosts`. "
    "Have it trust the file that SSL_CERT_FILE names, or give it an address under `services`."
)
_NO_HTTP = (
    "llmgate-nb: the app spoke something else than HTTP/1 to one of the `hosts`, as to a database. "
    "Take that host off the list, and put the function that uses it under `functions`."
)
_MOST_BYTES = 1 << 16
_OPEN = b"HTTP/1.1 200 OK\r\n\r\n"
_HOP_BY_HOP = re.compile(rb"(?i)\r\n(?:connection|proxy-[\w-]+):[^\r]*")


class Proxy(NamedTuple):
    routes: Routes
    own: Container[str]  # Our ports for the `services`. Some clients ignore a port in NO_PROXY.
    may_pass: Callable[[str], bool]  # For an address that is not listed. It notes a refusal.
    remark: Callable[[str], None]  # It gets what may explain a crash of the app.
    users: Mapping[str, str]  # The user's variables, which may name a proxy of their own.

    async def take(self, client: socket.socket, serve: Serve) -> None:
        if (start := await _peek(client)) and not start.startswith(_TLS):
            method, target, *_ = [*start.partition(b"\r\n")[0].decode("latin-1").split(), "", ""]
            url = target if "://" in target else f"https://{target}"
            # preload.cjs asks with OPTIONS whether it may connect by itself.
            is_for_an_address = method in ("CONNECT", "OPTIONS") and "/" not in target
            if is_for_an_address or "://" in target.partition("?")[0]:
                if address_of(url) not in self.routes.addresses:
                    return await self._pass_or_refuse(client, method, url)
                if is_for_an_address:
                    await _head(client)
                    client.send(_OPEN)
                    start = await _peek(client)
        if start and not _HTTP_OR_TLS.match(start):
            return self.remark(_NO_HTTP)
        try:
            await serve(client, self.routes.context if start.startswith(_TLS) else None)
        except ssl.SSLError:
            self.remark(_DISTRUST)

    async def _pass_or_refuse(self, client: socket.socket, method: str, url: str) -> None:
        head, address = await _head(client), address_of(url)
        if address not in self.own and not self.may_pass(address):
            said = f"llmgate-nb: the recipe's `hosts` does not list {address}"
            client.send(_reply("403 Forbidden", said))
        elif head.startswith(f"OPTIONS {address} ".encode()):
            client.send(_OPEN)
        else:
            try:
                await self._pass(client, head, method, url)
            except OSError as error:
                client.send(_reply("502 Bad Gateway", f"llmgate-nb: {address}: {error}"))

    async def _pass(self, client: socket.socket, head: bytes, method: str, url: str) -> None:
        onward = None if address_of(url) in self.own else users_proxy(url, self.users)
        parts = urlsplit(onward or url)
        host, _, port = address_of(parts.geturl()).rpartition(":")
        needs_tls = parts.scheme == "https" and bool(onward or method != "CONNECT")
        reader, writer = await asyncio.open_connection(host, int(port), ssl=needs_tls or None)
        # The connection's next request might be for another host.
        head = _HOP_BY_HOP.sub(b"", head)[:-2]
        head += b"" if method == "CONNECT" else b"Connection: close\r\n"
        if onward and parts.username:
            login = unquote(f"{parts.username}:{parts.password or ''}").encode()
            head += b"Proxy-Authorization: Basic " + b64encode(login) + b"\r\n"
        if onward:
            writer.write(head + b"\r\n")
        elif method == "CONNECT":
            client.send(_OPEN)
        else:
            writer.write(re.sub(rb" \w+://[^/ ]+/?", b" /", head, count=1) + b"\r\n")
        from_app, to_app = await asyncio.open_connection(sock=client.dup())
        try:
            await asyncio.gather(_copy(from_app, writer), _copy(reader, to_app))
        finally:
            writer.close()
            to_app.close()


def users_proxy(url: str, variables: Mapping[str, str]) -> str | None:
    """The proxy through which the user's machine reaches this address."""
    from requests.utils import select_proxy, should_bypass_proxies

    proxies = users_proxies(variables)
    if not proxies or should_bypass_proxies(url, proxies.get("no")):
        return None
    found = select_proxy(url, proxies)
    return f"http://{found}" if found and "://" not in found else found


def users_proxies(variables: Mapping[str, str]) -> dict[str, str]:
    """By scheme, with the exceptions under `no`. Empty if the user has no proxy."""
    named = {
        scheme: value
        for scheme in ("http", "https", "all", "no")
        if (value := variables.get(f"{scheme}_proxy") or variables.get(f"{scheme.upper()}_PROXY"))
    }
    found = getproxies() | named  # macOS and Windows keep them in their settings.
    return found if found.keys() & {"http", "https", "all"} else {}


def _reply(status: str, text: str) -> bytes:
    return f"HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()


async def _peek(client: socket.socket) -> bytes:
    """What has arrived so far, which stays to be read. Empty once the client has closed."""
    loop, is_readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(client, is_readable.set)
    try:
        await is_readable.wait()
    finally:
        loop.remove_reader(client)
    return client.recv(_MOST_BYTES, socket.MSG_PEEK)


async def _head(client: socket.socket) -> bytes:
    """A request's lines up to the blank one, and not a byte more."""
    head = b""
    while not head.endswith(b"\r\n\r\n") and (waiting := await _peek(client)):
        end = (head + waiting).find(b"\r\n\r\n")
        head += client.recv(len(waiting) if end < 0 else end + 4 - len(head))
    return head


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await reader.read(_MOST_BYTES):
            writer.write(chunk)
            await writer.drain()
    with suppress(OSError):
        writer.write_eof() if writer.can_write_eof() else writer.close()
