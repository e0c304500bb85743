"""The server on the loopback address that stands in for the app's services."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from threading import Thread

from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPHeaders, HTTPServerRequest, ResponseStartLine
from tornado.iostream import StreamClosedError
from tornado.netutil import bind_sockets

from ...common.errors import LlmgateError
from .calls import Incoming, Outgoing

HOST = "127.0.0.1"
# It gets the request, and a function that tells whether the app is still waiting for the reply.
Answer = Callable[[Incoming, Callable[[], bool]], Awaitable[Outgoing]]
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class Server:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._listening: list[HTTPServer] = []
        self._answering: set[asyncio.Task[None]] = set()

    def listen(self, services: Iterable[str], answer: Answer) -> dict[str, int]:
        """Open a free port for each service."""
        return asyncio.run_coroutine_threadsafe(self._listen(services, answer), self._loop).result()

    def settle(self) -> None:
        """Wait until every request so far is answered, even one that the app has given up on."""
        if self._answering:
            asyncio.run_coroutine_threadsafe(self._settle(), self._loop).result()

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()

    async def _listen(self, services: Iterable[str], answer: Answer) -> dict[str, int]:
        ports = {}
        for service in services:
            try:
                [socket] = bind_sockets(0, HOST)
            except OSError as error:
                raise LlmgateError(f"replay needs a port on {HOST}: {error}") from None
            server = HTTPServer(partial(self._accept, service, answer), decompress_request=True)
            server.add_socket(socket)
            self._listening.append(server)
            ports[service] = socket.getsockname()[1]
        return ports

    def _accept(self, service: str, answer: Answer, request: HTTPServerRequest) -> None:
        self._answering.add(task := asyncio.create_task(_reply(service, answer, request)))
        task.add_done_callback(self._answering.discard)

    async def _settle(self) -> None:
        await asyncio.gather(*self._answering)

    async def _close(self) -> None:
        for server in self._listening:
            server.stop()
        await self._settle()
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


async def _reply(service: str, answer: Answer, request: HTTPServerRequest) -> None:
    connection, hung_up = request.connection, asyncio.Event()
    connection.set_close_callback(hung_up.set)  # type: ignore[union-attr]
    headers = {name.lower(): value for name, value in request.headers.items()}
    incoming = Incoming(
        service, str(request.method), request.path, request.query, headers, request.body
    )
    status, given, content = await answer(incoming, lambda: not hung_up.is_set())
    # No Date header is sent, as some SDKs put the headers in the object that an app returns.
    sent = HTTPHeaders()
    for name, value in given:
        sent.add(name, value)
    if status not in (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED):
        sent["Content-Length"] = str(len(content))
    start = ResponseStartLine("HTTP/1.1", status, _PHRASES.get(status, "Unknown"))
    assert connection is not None
    with suppress(StreamClosedError):
        connection.write_headers(start, sent, b"" if request.method == "HEAD" else content)
        connection.finish()
