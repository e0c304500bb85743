"""Where requests may go, and what may reach a file."""

import os
import select
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from bot import CALLS, KEY, RECIPE, app, everything_written, inputs, recipe
from endpoint import Endpoint, completion, failure
from support import write, write_cases


def test_a_gate_forwards_nothing_and_gives_the_app_no_key_even_if_both_are_set(bot, monkeypatch):
    bot.record()
    monkeypatch.setenv("OPENAI_BASE_URL", bot.endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OTHER_TOKEN", KEY)
    recipe({"allow": {"files": ["seen"]}})
    app("open('seen', 'w').write(str(os.environ)); return chat('New')")
    assert bot.gate() == 2
    assert KEY not in Path("seen").read_text()
    assert "'OPENAI_BASE_URL': 'http://127.0.0.1:" in Path("seen").read_text()


def test_no_credential_reaches_a_file_and_the_service_still_gets_each(bot, monkeypatch):
    secrets = [
        KEY,
        "search/secret+1",
        "typed-into-the-code",
        "given-out-token",
        "cookie-value-12345",
    ]
    monkeypatch.setenv("SEARCH_TOKEN", secrets[1])
    reply = {"access_token": secrets[3], "echo": f"You sent {KEY}", "text": "Answer."}
    bot.endpoint.script((200, reply, {"set-cookie": f"id={secrets[4]}"}))
    app(f"""
        import urllib.parse
        token = os.environ["SEARCH_TOKEN"]
        query = urllib.parse.urlencode(dict(q=case.id, t=token, api_key="{secrets[2]}", key="{secrets[2]}"))
        return post("/search?" + query, dict(api_key=os.environ["OPENAI_API_KEY"], note=token))["text"]
    """)
    assert bot.record() == (2, 3)
    assert "KeyError: 'SEARCH_TOKEN'" in bot.said
    assert "`replay.env`" in bot.said
    assert [secret for secret in [*secrets, "secret%2B1"] if secret in everything_written()] == []
    recipe({"env": {"SEARCH_TOKEN": "none"}})
    assert bot.record()[0] == 0
    assert bot.endpoint.requests[-1] == {"api_key": KEY, "note": secrets[1]}
    assert bot.endpoint.headers[-1]["authorization"] == f"Bearer {KEY}"
    monkeypatch.delenv("SEARCH_TOKEN")
    assert bot.gate() == 0
    assert [secret for secret in [*secrets, "secret%2B1"] if secret in everything_written()] == []


def test_keys_in_a_dotenv_file_are_used_and_reach_no_other_file(bot):
    token = "made+up/9f8e7d6c5b4a=="
    write(
        ".env", f"OPENAI_API_KEY={KEY}\nOPENAI_BASE_URL={bot.endpoint.url}\nSEARCH_TOKEN={token}\n"
    )
    recipe({"env": {"SEARCH_TOKEN": "none"}})
    app("""
        import urllib.parse
        path = "/" + urllib.parse.quote(os.environ["SEARCH_TOKEN"], safe="")
        post(path, {"config": {"api_key": "typed-in-0123456789"}})
        assert case.id != "b", path
        return "Answer."
    """)
    assert bot.record(key=False) == (2, 3)
    assert bot.endpoint.headers[-1]["authorization"] == f"Bearer {KEY}"
    Path(".env").unlink()
    assert [s for s in (KEY, "9f8e7d", "typed-in") if s in everything_written() + bot.said] == []


@pytest.mark.parametrize(
    "keys", [{}, {"command": f'"{sys.executable}" bot.py; true', "timeout": 1}]
)
def test_no_process_of_the_app_is_left_behind(bot, keys):
    os.mkfifo("alive")
    alive = os.open("alive", os.O_RDONLY | os.O_NONBLOCK)
    top = "import subprocess\nchild = subprocess.Popen(['sleep', '60'], stdout=open('alive', 'w'))"
    app(top=f"{top}\nif __name__ == '__main__': child.wait()")
    recipe({"allow": {"files": ["alive"], "programs": ["sleep"]}}, **keys)
    assert bot.record()[0] == (2 if keys else 0)
    assert select.select([alive], [], [], 10)[0] == [alive]  # Once nobody holds its other end.
    os.close(alive)


def test_a_parameter_that_only_may_be_a_key_still_tells_requests_apart(bot):
    app("return str(post('/documents?key=document-000001', {}))")
    bot.record()
    app("return str(post('/documents?key=document-000002', {}))")
    assert bot.gate() == 2


def test_a_stored_request_that_no_leak_would_flag_gets_a_warning(bot):
    app("return chat('Write to ada@example.org' if case.id == 'b' else case.input)")
    assert bot.record()[0] == 0
    assert "a stored request holds an e-mail address, and would be committed: case b" in bot.said
    assert "ada@" not in bot.said


def test_a_function_that_opens_another_connection_is_an_error_even_if_it_hides_that(bot):
    bot.record()
    with Endpoint() as other:
        app(f"""
            os.environ["OTHER"] = "{other.url}"
            try:
                post("/x", dict(), "OTHER")
            except Exception:
                pass
            return chat(case.input)
        """)
        for code in (bot.gate(), bot.record()[0]):
            assert code == 2
            assert f"tried to connect to 127.0.0.1:{other.server_port}" in bot.said
        assert other.requests == []


@pytest.mark.parametrize("path", ["/../admin", "/%2e%2e/admin", "beta/x"])
def test_only_paths_under_a_services_address_are_forwarded(bot, path):
    app(f"return str(post('{path}', dict()))")
    assert bot.record() == (2, 0)
    assert "outside https://models.invalid/v1" in bot.said


def test_a_redirect_to_another_server_is_not_followed(bot):
    with Endpoint() as other:
        bot.endpoint.script((303, {}, {"location": other.url}))
        assert bot.record()[0] == 2
        assert f"tried to connect to 127.0.0.1:{other.server_port}" in bot.said


def test_a_refused_key_stops_the_run_after_one_call(bot):
    inputs(*"abcdefgh")
    app("try: return chat(case.input)\nexcept Exception: return 'Answer later.'")
    bot.endpoint.script(failure(401, f"Incorrect API key: {KEY}"))
    assert bot.record() == (2, 1)
    assert "the key was refused" in bot.said
    assert KEY not in bot.said
    assert not Path(CALLS).exists()


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_loses_no_paid_reply(bot, stop):
    write_cases([{"id": "a", "input": "One"}, {"id": "b", "input": "Two"}], "bot.inputs.jsonl")
    app("return chat(case.input) + chat(case.input + ' more')")
    reached, release = threading.Event(), threading.Event()

    def answer(request):
        if request["messages"][1]["content"] == "Two more" and not reached.is_set():
            reached.set()
            release.wait(30)
        return completion("Answer.")

    bot.endpoint.answer = answer
    environment = os.environ | {"OPENAI_BASE_URL": bot.endpoint.url}
    command = [sys.executable, "-m", "llmgate_nb", "record", "--concurrency=1", RECIPE]
    with subprocess.Popen(command, env=environment) as process:
        assert reached.wait(30)
        process.send_signal(stop)
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)  # If it is going to end without the reply, let it.
        release.set()
    # An interrupt waits for the call that is under way.
    assert bot.record() == (0, 1 if stop == signal.SIGKILL else 0)
