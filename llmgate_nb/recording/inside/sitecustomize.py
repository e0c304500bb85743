"""Lead a Python process of the app to our server, also where its client ignores the proxy.

It is found through PYTHONPATH, by whichever Python 3 the app runs. So it uses nothing of ours.
preload.cjs does the same for Node. replay/routes.py says what LLMGATE_ROUTES holds.
"""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress
from functools import wraps
from importlib import import_module
from typing import Any

_FOLDER = os.path.dirname(__file__)  # noqa: PTH120
_LISTED = "127.76.76.77"  # The number of every listed name. Nothing ever connects to it.


def _redirect(addresses: list[str], proxy_port: int) -> None:
    """Some clients take only the number from a look-up, and keep their own port."""
    look_up = socket.getaddrinfo

    def is_listed(host: Any, port: Any) -> bool:
        name = host.decode() if isinstance(host, bytes) else str(host)
        return name == _LISTED or f"{name.lower()}:{port}" in addresses

    def getaddrinfo(host: Any, port: Any, *arguments: Any, **keywords: Any) -> Any:
        if is_listed(host, port):
            place = (_LISTED, int(port))
            return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", place)]
        return look_up(host, port, *arguments, **keywords)

    def redirected(connect: Any) -> Any:
        def to_our_server(self: socket.socket, address: Any) -> Any:
            if self.family == socket.AF_INET and is_listed(*address):
                address = ("127.0.0.1", proxy_port)
            return connect(self, address)

        return to_our_server

    socket.getaddrinfo = getaddrinfo
    for name in ("connect", "connect_ex"):
        setattr(socket.socket, name, redirected(getattr(socket.socket, name)))


def _trust(bundle: str) -> None:
    """For the clients that take certifi's authorities, whatever the variables say."""
    with suppress(ImportError):
        import_module("certifi").where = lambda: bundle  # type: ignore[attr-defined]


def _pass_on(variables: dict[str, str]) -> None:
    """A parent may give its child only a few variables, as an MCP client does."""
    start = subprocess.Popen.__init__

    @wraps(start)
    def start_with_ours(self: Any, *arguments: Any, **keywords: Any) -> None:
        if len(arguments) < 11:  # The eleventh is `env`.
            given = os.environ if keywords.get("env") is None else keywords["env"]
            own = {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
            keywords["env"] = env = {**own, **variables}
            for name, separator in (("PYTHONPATH", os.pathsep), ("NODE_OPTIONS", " ")):
                if rest := own.get(name, "").replace(variables[name], "").strip(separator):
                    env[name] += separator + rest
        start(self, *arguments, **keywords)

    subprocess.Popen.__init__ = start_with_ours  # type: ignore[method-assign]


def _keep_from_dotenv(names: list[str]) -> None:
    """`load_dotenv(override=True)` would lead the app past our server, or switch tracing on."""

    class Kept(type(os.environ)):  # type: ignore[misc]
        def __setitem__(self, name: str, value: str) -> None:
            caller = sys._getframe(1).f_globals.get("__name__", "")  # noqa: SLF001
            if name not in names or not caller.startswith("dotenv."):
                super().__setitem__(name, value)

    os.environ.__class__ = Kept


def _run_the_one_that_this_hides() -> None:
    sys.path[:] = [folder for folder in sys.path if folder != _FOLDER]
    this = sys.modules.pop(__name__)
    try:
        import_module(__name__)
    except ImportError:
        sys.modules[__name__] = this


if __name__ == "sitecustomize":
    if _given := os.environ.get("LLMGATE_ROUTES"):
        _routes = json.loads(_given)
        _redirect(_routes["addresses"], _routes["port"])
        _pass_on({**_routes["for_children"], "LLMGATE_ROUTES": _given})
        _keep_from_dotenv(_routes["kept"])
        if _bundle := _routes["for_children"].get("SSL_CERT_FILE"):
            _trust(_bundle)
    _run_the_one_that_this_hides()
