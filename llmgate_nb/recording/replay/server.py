"""The server on the loopback address that stands in for the app's services."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from threading import Thread
from typing import Any

from tornado.httpserver import HTTPServer
from tornado.httputil import (
    HTTPConnection,
    HTTPHeaders,
    HTTPMessageDelegate,
    HTTPServerConnectionDelegate,
    RequestStartLine,
    ResponseStartLine,
)
from tornado.iostream import StreamClosedError
from tornado.netutil import bind_sockets

from ...common.errors import LlmgateError
from .calls import Incoming, Outgoing

HOST = "127.0.0.1"
# It gets the request, and a function that tells whether the app is still waiting for the reply.
Answer = Callable[[Incoming, Callable[[], bool]], Awaitable[Outgoing]]
_Accept = Callable[[Incoming, HTTPConnection], None]
_MOST_HEADER_BYTES = 1 << 24  # They include the query, which may hold a whole document.
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class Server:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._listening: list[HTTPServer] = []
        self._answering: set[asyncio.Task[None]] = set()

    def listen(self, services: Iterable[str], answer: Answer) -> dict[str, int]:
        """Open a free port for each service."""
        return asyncio.run_coroutine_threadsafe(self._listen(services, answer), self._loop).result()

    def begin(self, answering: Coroutine[Any, Any, None]) -> None:
        """Answer a request that came in another way than through a port."""
        self._loop.call_soon_threadsafe(self._begin, answering)

    def settle(self, first: Coroutine[Any, Any, None] | None = None) -> None:
        """Wait until every request so far is answered, even one that the app has given up on."""
        if first or self._answering:
            asyncio.run_coroutine_threadsafe(self._settle(first), self._loop).result()

    def close(self) -> None:
        """It does not wait for a reply that is still to come."""
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()

    async def _listen(self, services: Iterable[str], answer: Answer) -> dict[str, int]:
        ports = {}
        for service in services:
            try:
                [socket] = bind_sockets(0, HOST)
            except OSError as error:
                raise LlmgateError(f"replay needs a port on {HOST}: {error}") from None
            port = _Port(service, partial(self._accept, answer))
            server = HTTPServer(port, decompress_request=True, max_header_size=_MOST_HEADER_BYTES)
            server.add_socket(socket)
            self._listening.append(server)
            ports[service] = socket.getsockname()[1]
        return ports

    def _accept(self, answer: Answer, incoming: Incoming, connection: HTTPConnection) -> None:
        self._begin(_reply(answer, incoming, connection))

    def _begin(self, answering: Coroutine[Any, Any, None]) -> None:
        self._answering.add(task := asyncio.create_task(answering))
        task.add_done_callback(self._answering.discard)

    async def _settle(self, first: Coroutine[Any, Any, None] | None) -> None:
        if first:
            await first
        await asyncio.gather(*self._answering)

    async def _close(self) -> None:
        for server in self._listening:
            server.stop()
        for task in self._answering:
            task.cancel()
        await asyncio.gather(*self._answering, return_exceptions=True)
        for server in self._listening:
            await server.close_all_connections()


@contextmanager
def serving() -> Iterator[Server]:
    """It has a thread of its own, since the caller's may be running a notebook's event loop."""
    loop = asyncio.new_event_loop()
    thread = Thread(target=loop.run_forever, daemon=True)
    thread.start()
    server = Server(loop)
    try:
        yield server
    finally:
        server.close()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class _Port(HTTPServerConnectionDelegate):
    def __init__(self, service: str, accept: _Accept) -> None:
        self._service, self._accept = service, accept

    def start_request(self, server_conn: object, request_conn: HTTPConnection) -> "_Reader":
        return _Reader(self._service, self._accept, request_conn)


class _Reader(HTTPMessageDelegate):
    """Tornado's own reader parses forms and queries, and would refuse some before we saw them."""

    def __init__(self, service: str, accept: _Accept, connection: HTTPConnection) -> None:
        self._service, self._accept, self._connection = service, accept, connection
        self._chunks: list[bytes] = []

    def headers_received(
        self, start_line: RequestStartLine | ResponseStartLine, headers: HTTPHeaders
    ) -> None:
        assert isinstance(start_line, RequestStartLine)
        path, _, query = start_line.path.partition("?")
        named = {name.lower(): value for name, value in headers.items()}
        self._head = Incoming(self._service, start_line.method, path, query, named, b"")

    def data_received(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def finish(self) -> None:
        self._accept(self._head._replace(content=b"".join(self._chunks)), self._connection)


async def _reply(answer: Answer, incoming: Incoming, connection: HTTPConnection) -> None:
    hung_up = asyncio.Event()
    connection.set_close_callback(hung_up.set)  # type: ignore[attr-defined]
    status, given, content = await answer(incoming, lambda: not hung_up.is_set())
    # No Date header is sent, as some SDKs put the headers in the object that an app returns.
    sent = HTTPHeaders()
    for name, value in given:
        sent.add(name, value)
    if status not in (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED):
        sent["Content-Length"] = str(len(content))
    start = ResponseStartLine("HTTP/1.1", status, _PHRASES.get(status, "Unknown"))
    with suppress(StreamClosedError):
        connection.write_headers(start, sent, b"" if incoming.method == "HEAD" else content)
        connection.finish()
