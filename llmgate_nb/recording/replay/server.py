"""The server on the loopback address that stands in for the app's services."""

import asyncio
import logging
import re
import socket
import ssl
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from threading import Thread
from typing import Any, TypeVar

from tornado.httpserver import HTTPServer
from tornado.httputil import (
    HTTPConnection,
    HTTPHeaders,
    HTTPMessageDelegate,
    HTTPServerConnectionDelegate,
    RequestStartLine,
    ResponseStartLine,
)
from tornado.iostream import IOStream, SSLIOStream, StreamClosedError
from tornado.netutil import add_accept_handler, bind_sockets

from ...common.errors import LlmgateError
from .calls import Incoming, Outgoing

HOST = "127.0.0.1"
Answer = Callable[[Incoming], Awaitable[Outgoing]]
# It has the server read the requests of a connection, after a TLS handshake if it gets a context.
Serve = Callable[[socket.socket, ssl.SSLContext | None], Awaitable[None]]
Take = Callable[[socket.socket, Serve], Coroutine[Any, Any, None]]
_Result = TypeVar("_Result")
_THREAD = "llmgate-nb server"
_WHOLE_ADDRESS = re.compile(r"(https?://[^/?]+)(.*)")  # As a request to a proxy has it.
_MOST_HEADER_BYTES = 1 << 24  # They include the query, which may hold a whole document.
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
# A client that hangs up is no news, and we have our own words for a failed handshake.
logging.getLogger("tornado.general").addFilter(lambda record: record.threadName != _THREAD)


class Server:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._listening: list[HTTPServer] = []
        self._answering: set[asyncio.Task[None]] = set()
        self._taking: set[asyncio.Task[None]] = set()
        self._closing: list[Callable[[], None]] = []

    def run(self, work: Coroutine[Any, Any, _Result]) -> _Result:
        """In the server's thread, and wait for it. Each `async` method here must run there."""
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def begin(self, answering: Coroutine[Any, Any, None]) -> None:
        """Answer a request that came in another way than through a port."""
        self._loop.call_soon_threadsafe(_start, self._answering, answering)

    def settle(self, first: Coroutine[Any, Any, None] | None = None) -> None:
        """Wait until every request so far is answered, even one that the app has given up on."""
        if first or self._answering:
            self.run(self._settle(first))

    async def listen(self, service: str, answer: Answer) -> int:
        """Open a free port for a service."""
        self._http_server(service, answer).add_socket(listening := _free_port())
        return int(listening.getsockname()[1])

    async def listen_as_proxy(self, take: Take, answer: Answer) -> int:
        """`take` gets each connection first. A request's service is the origin that it names."""
        plain, secure = (self._http_server(scheme, answer) for scheme in ("http://", "https://"))

        async def serve(client: socket.socket, context: ssl.SSLContext | None) -> None:
            if not context:
                return plain.handle_stream(IOStream(client.dup()), client.getpeername())
            stream = SSLIOStream(
                context.wrap_socket(client.dup(), server_side=True, do_handshake_on_connect=False)
            )
            try:
                await stream.wait_for_handshake()
            except StreamClosedError as error:
                raise error.real_error or ConnectionError() from None
            secure.handle_stream(stream, client.getpeername())

        async def taken(client: socket.socket) -> None:
            with client, suppress(OSError, ValueError):  # It has hung up, or speaks no HTTP.
                client.setblocking(False)
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                await take(client, serve)

        def accept(client: socket.socket, _: object) -> None:
            _start(self._taking, taken(client))

        self._closing += [add_accept_handler(listening := _free_port(), accept), listening.close]
        return int(listening.getsockname()[1])

    def _http_server(self, service: str, answer: Answer) -> HTTPServer:
        port = _Port(service, answer, self._answering)
        server = HTTPServer(port, decompress_request=True, max_header_size=_MOST_HEADER_BYTES)
        # An app may keep a connection for as long as it likes.
        server.conn_params.header_timeout = None
        self._listening.append(server)
        return server

    async def _settle(self, first: Coroutine[Any, Any, None] | None) -> None:
        if first:
            await first
        await asyncio.gather(*self._answering)

    async def close(self) -> None:
        """It does not wait for a reply that is still to come."""
        for server in self._listening:
            server.stop()
        for close in self._closing:
            close()
        for task in (tasks := self._answering | self._taking):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for server in self._listening:
            await server.close_all_connections()


def _start(running: set[asyncio.Task[None]], work: Coroutine[Any, Any, None]) -> None:
    running.add(task := asyncio.create_task(work))
    task.add_done_callback(running.discard)


def _free_port() -> socket.socket:
    try:
        [listening] = bind_sockets(0, HOST)
    except OSError as error:
        raise LlmgateError(f"replay needs a port on {HOST}: {error}") from None
    return listening


@contextmanager
def serving() -> Iterator[Server]:
    """It has a thread of its own, since the caller's may be running a notebook's event loop."""
    loop = asyncio.SelectorEventLoop()
    thread = Thread(target=loop.run_forever, name=_THREAD, daemon=True)
    thread.start()
    server = Server(loop)
    try:
        yield server
    finally:
        server.run(server.close())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@dataclass
class _Port(HTTPServerConnectionDelegate):
    service: str
    answer: Answer
    answering: set[asyncio.Task[None]]

    def start_request(self, server_conn: object, request_conn: HTTPConnection) -> "_Reader":
        return _Reader(self, request_conn)


class _Reader(HTTPMessageDelegate):
    """Tornado's own reader parses forms and queries, and would refuse some before we saw them."""

    def __init__(self, port: _Port, connection: HTTPConnection) -> None:
        self._port, self._connection = port, connection
        self._chunks: list[bytes] = []

    def headers_received(
        self, start_line: RequestStartLine | ResponseStartLine, headers: HTTPHeaders
    ) -> None:
        assert isinstance(start_line, RequestStartLine)
        service, target = self._port.service, start_line.path
        named = {name.lower(): value for name, value in headers.items()}
        if whole := _WHOLE_ADDRESS.match(target):
            service, target = whole[1], whole[2] or "/"
        elif service.endswith("://"):
            service += named.get("host", "")
        # The next request on a connection to a proxy may be for a host that is not ours to answer.
        self._is_last = bool(whole)
        path, _, query = target.partition("?")
        _, port = self._connection.context.address  # type: ignore[attr-defined]
        self._head = Incoming(service, start_line.method, path, query, named, b"", port)

    def data_received(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def finish(self) -> None:
        _start(self._port.answering, self._reply())

    async def _reply(self) -> None:
        connection, hung_up, body = self._connection, asyncio.Event(), b"".join(self._chunks)
        connection.set_close_callback(hung_up.set)  # type: ignore[attr-defined]
        incoming = self._head._replace(content=body, is_awaited=lambda: not hung_up.is_set())
        status, given, content = await self._port.answer(incoming)
        # No Date header is sent, as some SDKs put the headers in the object that an app returns.
        sent = HTTPHeaders({"Connection": "close"} if self._is_last else {})
        for name, value in given:
            sent.add(name, value)
        has_a_body = status not in (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED)
        if has_a_body and "Content-Length" not in sent:
            sent["Content-Length"] = str(len(content))
        start = ResponseStartLine("HTTP/1.1", status, _PHRASES.get(status, "Unknown"))
        with suppress(StreamClosedError):
            connection.write_headers(start, sent, b"" if incoming.method == "HEAD" else content)
            connection.finish()
