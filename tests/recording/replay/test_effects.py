"""Whatever an app does to the world is recorded, refused, or allowed by name."""

import socket
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from bot import GATE, app, as_command, inputs, recipe, suggested, to_paste
from endpoint import Endpoint
from support import commit, git, write


def database(*statements):
    with closing(sqlite3.connect("shop.db")) as connection, connection:
        return [connection.execute(statement).fetchall() for statement in statements][-1]


@pytest.fixture
def orders():
    database("create table orders (made)", *[f"insert into orders values ({time.time()})"] * 10)
    return lambda: database("select count(*) from orders")[0][0]


def test_an_app_that_deletes_old_rows_never_sees_a_later_day(bot, orders):
    recipe({"allow": {"files": ["shop.db"]}})
    app(
        """
        with sqlite3.connect("shop.db") as db:
            db.execute("delete from orders where made < ?", [time.time() - 90 * 86400])
        return chat(case.input)
        """,
        "import sqlite3",
    )
    assert (bot.record(), bot.gate(), orders()) == ((0, 3), 0, 10)
    assert "the recipe lets it really write to shop.db" in bot.said


@pytest.mark.parametrize("is_command", [False, True])
def test_a_dry_run_in_a_dotenv_file_holds_in_every_run_and_is_named(bot, is_command):
    git("init")
    write(".gitignore", ".env\n")
    write(".env", "DRY_RUN=1\nUNUSED=1\n")
    top = "from dotenv import load_dotenv\nload_dotenv()"
    app("os.getenv('DRY_RUN') or open('sent', 'w')\nreturn chat(case.input)", top)
    (as_command if is_command else recipe)({"allow": {"files": ["sent"]}})
    assert bot.record() == (0, 3)
    assert "DRY_RUN from .env, which CI will lack" in bot.said
    assert "`env: {DRY_RUN: 1}`" in bot.said
    assert ("`record` runs it twice for each case" in bot.said) == is_command
    assert (bot.gate(), Path("sent").exists()) == (0, False)


def test_a_tool_that_writes_is_stopped_and_with_the_line_that_is_given_writes_once(bot, orders):
    write(
        "shop.py",
        "import sqlite3\ndb = sqlite3.connect('shop.db')\n"
        "db.execute('create table if not exists orders (made)')\n"
        "def order(item):\n    with db:\n        db.execute('insert into orders values (1)')\n",
    )
    app("reply = chat(case.input); shop.order(case.id); return reply", "import shop")
    assert (bot.record(), orders()) == ((2, 3), 10)
    assert "It tried to write to shop.db on case a, at shop.py:6." in bot.said
    assert suggested(bot.said, "allow") == {"allow": {"files": ["shop.db"]}}
    recipe(suggested(bot.said, "functions"))
    assert (bot.record(), orders()) == ((0, 0), 13)
    assert [bot.gate(), bot.command("accept", GATE), bot.record()[0], orders()] == [0, 0, 0, 13]


WRITES = [
    "open('kept.txt', 'a')",
    "open('kept.txt', 'r+')",
    "Path('new.txt').write_text('x')",
    "os.remove('kept.txt')",
    "os.replace(tempfile.mkstemp()[1], 'kept.txt')",
    "shutil.move('kept.txt', tempfile.mkdtemp())",
    "shutil.rmtree('data')",
    "os.truncate('kept.txt', 0)",
    "os.chmod('kept.txt', 0)",
    "os.symlink(os.path.abspath('kept.txt'), link := tempfile.mkdtemp() + '/a'); open(link, 'w')",
    "logging.FileHandler('kept.txt')",
    "shelve.open('shelf')",
    "sqlite3.connect('other.db')",
    "sqlite3.connect('shop.db', isolation_level=None).execute('delete from orders')",
    "sqlite3.connect('shop.db').executescript('drop table orders')",
    "sqlite3.connect('shop.db').execute('alter table orders add column price')",
    "sqlite3.connect('shop.db').execute('pragma user_version = 2')",
    "sqlite3.Connection('shop.db').executescript('delete from orders')",
    "sqlite3.connect('').executescript(\"attach 'shop.db' as s; delete from s.orders\")",
    "sqlite3.connect('shop.db').execute(\"vacuum into 'copy.db'\")",
    "sqlite3.connect(':memory:').backup(sqlite3.connect('shop.db'))",
    "tempfile.NamedTemporaryFile(dir='data', delete=False).close()",
    "__import__('pandas').DataFrame({'a': [1]}).to_parquet('kept.txt')",
    "subprocess.run(['rm', 'kept.txt'])",
    "subprocess.run('echo > kept.txt', shell=True)",
    "os.system('rm kept.txt')",
    "multiprocessing.get_context('spawn').Process(target=os.remove, args=['kept.txt']).start()",
    "asyncio.run(asyncio.create_subprocess_exec('rm', 'kept.txt'))",
    "ThreadPoolExecutor().submit(os.remove, 'kept.txt').result()",
]
IMPORTS = """
import logging, multiprocessing, platform, shelve, shutil, sqlite3, subprocess, tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
"""


def contents():
    files = (path for path in Path().rglob("*") if path.is_file() and ".llmgate" not in path.parts)
    return {path: (path.read_bytes(), path.stat().st_mode) for path in files}


@pytest.mark.parametrize("code", WRITES)
def test_each_way_to_change_a_file_is_stopped_even_if_the_app_hides_that(bot, orders, code):
    inputs("a")
    write("kept.txt", "Mine")
    write("data/kept.txt", "Mine")
    app(f"try:\n    {code}\nexcept Exception:\n    pass\nreturn chat(case.input)", IMPORTS)
    before = contents()
    assert bot.record()[0] == 2
    assert "the app was stopped before it could" in bot.said
    assert contents() == before


def test_temporary_files_reading_and_a_librarys_housekeeping_are_free(bot, orders, monkeypatch):
    database("create virtual table places using rtree(id, low, high)")
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache := Path.cwd().with_suffix(".cache")))
    monkeypatch.setenv("PYTHONPATH", str(Path("site-packages").absolute()))
    write(
        "site-packages/library.py",
        "import os, pathlib\nopen('.library', 'w')\n"
        "def fetch():\n    os.makedirs(folder := os.environ['XDG_CACHE_HOME'], exist_ok=True)\n"
        "    pathlib.Path(folder, 'table').write_text('x')\n",
    )
    app(
        """
        with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile(), tempfile.TemporaryFile():
            Path(folder, "inner").mkdir()
            sqlite3.connect(f"{folder}/inner/new.db").execute("create table scratch (a)")
        Path(name := f"/tmp/{uuid.uuid4()}.wav").write_text("x"), os.remove(name)
        tempfile.TemporaryDirectory(dir=".").cleanup()
        open(os.devnull, "w"), platform.platform(), platform.processor(), library.fetch()
        db = sqlite3.connect("shop.db")
        db.executescript("pragma foreign_keys = on; create temp table t (a); insert into t values (1)")
        db.execute("select * from places").fetchall()
        [[count]] = db.execute("select count(*) from orders, json_each('[1]')")
        return chat(f"{case.input} {count}")
        """,
        f"{IMPORTS}\nimport library",
    )
    assert (bot.record(), bot.gate()) == ((0, 3), 0), bot.said
    assert (cache / "table").exists()


def test_all_that_the_cases_need_is_given_at_once_and_then_allowed_by_name(bot):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        inputs("a", "b", "c", "d")
        Path("logs").mkdir()
        app(
            f"""
            if case.id == "a":
                socket.create_connection(("localhost", {port})).close()
            elif case.id == "b":
                subprocess.run("LANG=C echo | cat", shell=True)
            else:
                open(f"logs/{{case.id}}.txt", "a").write("x")
            return chat(case.input)
            """,
            "import socket, subprocess",
        )
        assert bot.record()[0] == 2
        allow = {"connections": [f"localhost:{port}"], "files": ["logs/"], "programs": ["echo"]}
        assert suggested(bot.said, "allow") == {"allow": allow}
        recipe({"allow": allow | {"connections": [f"127.0.0.1:{port}"]}})
        assert bot.record()[0] == 2
        recipe(suggested(bot.said, "allow"))
        assert (bot.record()[0], bot.gate()) == (0, 0)
    assert f"connect to 127.0.0.1:{port} and write to logs/ and start echo, cat" in bot.said


def test_a_new_effect_stops_the_gate_too_and_the_reviewer_is_told_of_its_line(bot):
    bot.record()
    git("init")
    base = commit()
    write("mail.py", "def send(text): open('sent', 'a')")
    app("mail.send('Hi'); return chat(case.input)", "import mail")
    assert (bot.gate(), Path("sent").exists()) == (2, False)
    recipe(suggested(bot.said, "functions") | {"allow": {"programs": ["node"]}})
    assert bot.record() == (0, 0)
    assert bot.command("diff", GATE, "--base", base) == 1
    assert "`functions` now keeps a gate from running mail:send" in bot.said
    assert "`allow` now lets the app start node" in bot.said


def test_a_connection_that_is_allowed_keeps_its_password_on_replay(bot, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "made-up-4f9a7c")
    with Endpoint() as other:
        recipe({"allow": {"connections": [f"localhost:{other.server_port}"]}})
        app("assert os.environ['DB_PASSWORD']; return chat(case.input)")
        assert bot.record() == (0, 3)
    assert "Set DB_PASSWORD in CI" in bot.said
    assert "4f9a7c" not in bot.said


def test_a_function_that_has_called_the_model_is_not_offered_for_functions(bot):
    top = "def route(text):\n    reply = chat(text)\n    open('chats.log', 'a').write(reply)\n    return reply"
    app("return route(case.input)", top)
    assert bot.record()[0] == 2
    assert to_paste(bot.said) == {"allow": {"files": ["chats.log"]}}
