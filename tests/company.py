"""A company's network on loopback: an authority of its own, and a proxy that leads every name to one server."""

import re
import socket
import ssl
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

import trustme


def authority(file, *hosts):
    """The context for a server with these names. The authority's certificate goes to the file."""
    made, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    made.issue_cert("localhost", *hosts).configure_cert(context)
    made.cert_pem.write_to_path(str(file))
    return context


class Proxy(ThreadingTCPServer):
    """`heads` keeps what each client asked for."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), Tunnel)
        self.port, self.heads = port, []
        self.url = f"http://127.0.0.1:{self.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def hosts(self):
        return {re.match(r"CONNECT ([^:]+)", head)[1] for head in self.heads}


class Tunnel(BaseRequestHandler):
    def handle(self):
        self.server.heads.append(self.request.recv(65536).decode())
        with socket.create_connection(("127.0.0.1", self.server.port)) as onward:
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=copy, args=(onward, self.request), daemon=True).start()
            copy(self.request, onward)


def copy(source, target):
    with suppress(OSError):
        while chunk := source.recv(65536):
            target.sendall(chunk)
        target.shutdown(socket.SHUT_WR)
