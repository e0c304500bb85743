"""Libraries that reach the world from C are stopped too, and settings objects are seen."""

import socket
from pathlib import Path

import pytest

from bot import Bot, app, inputs, suggested

pytestmark = pytest.mark.sdks


@pytest.fixture
def bot(endpoint, capsys, monkeypatch):
    return Bot(endpoint, capsys, monkeypatch)


def test_database_drivers_and_grpc_are_stopped_before_they_connect(bot):
    servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(6)]
    ports = [server.getsockname()[1] for server in servers]
    ways = [
        f"psycopg2.connect('postgresql://me:pw@localhost:{ports[0]}/shop')",
        f"psycopg2.connect(host='localhost', port={ports[1]})",
        f"psycopg.connect('host=localhost port={ports[2]} dbname=shop')",
        f"asyncio.run(psycopg.AsyncConnection.connect('postgres://localhost:{ports[3]}'))",
        f"grpc.insecure_channel('localhost:{ports[4]}').unary_unary('/a/b')(b'')",
        f"uvloop.run(asyncio.open_connection('localhost', {ports[5]}))",
        "duckdb.connect('shop.duckdb')",
    ]
    inputs(*map(str, range(len(ways))))
    app(
        f"duckdb.connect(); eval({ways}[int(case.id)])",
        "import duckdb, grpc, psycopg, psycopg2, uvloop",
    )
    assert bot.record("--concurrency", 1) == (2, 0)
    allow = {"connections": [f"localhost:{port}" for port in ports], "files": ["shop.duckdb"]}
    assert suggested(bot.said, "allow") == {"allow": allow}
    assert not Path("shop.duckdb").exists()
    for server in servers:
        with server, pytest.raises(BlockingIOError):
            server.setblocking(False)
            server.accept()


def test_a_variable_that_pydantic_settings_takes_is_named(bot, monkeypatch):
    monkeypatch.setenv("BOT_STYLE", "fancy")
    top = """
        from pydantic_settings import BaseSettings
        class Settings(BaseSettings, env_prefix="bot_"):
            style: str = "plain"
    """
    app("return chat(case.input, Settings().style)", top)
    assert bot.record() == (0, 3)
    assert "took BOT_STYLE from your shell" in bot.said
