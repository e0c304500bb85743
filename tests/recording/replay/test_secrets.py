"""No secret reaches a committed file, and no ordinary data is taken for one."""

import json
import random
import string
from pathlib import Path

import pytest

from bot import GATE, KEY, RECIPE, app, everything_written, inputs, recipe
from endpoint import completion
from support import write, write_cases

CARD = "4111 1111 1111 1111"
NAMES = [
    "api_key",
    "authorization",
    "authorization_token",
    "accessToken",
    "client_secret",
    "password",
]
# It does with each secret what its case says. The plan is outside the project, as the secrets are.
PLANTING = """
import json, urllib.parse, urllib.request
PLAN = json.load(open(os.environ["PLAN"]))

def fetch(path, body):
    url, data = os.environ["OPENAI_BASE_URL"] + path, json.dumps(body).encode()
    return urllib.request.urlopen(url, data).read().decode()
"""
PLANTED = """
plan = PLAN[case.id]
reply = fetch("/x?" + urllib.parse.urlencode(plan["query"]), [case.id, plan["request"]])
if plan["error"]:
    raise ValueError(plan["error"])
return ["Answer", reply, plan["output"]]
"""


def somewhere(draw, text, field=None):
    """JSON with the text at any depth."""
    named = [{field: text}, {"name": field, "value": text}, json.dumps({field: text})]
    value = (
        draw.choice(named)
        if field
        else draw.choice([text, f"See {text}.", json.dumps({"a": text})])
    )
    for _ in range(draw.randrange(4)):
        value = draw.choice([[1, value], {"tools": [value]}, {"a": value, "b": None}])
    return value


def in_pieces(draw, text):
    cuts = sorted(draw.sample(range(1, len(text)), 5))
    pieces = (text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))
    events = "".join(f"data: {json.dumps({'delta': {'text': piece}})}\n\n" for piece in pieces)
    return 200, events.encode(), {"content-type": "text/event-stream"}


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("has_replay", [True, False])
def test_a_secret_that_is_planted_anywhere_reaches_no_file(
    bot, monkeypatch, tmp_path_factory, seed, has_replay
):
    draw, plans, replies, cores, dotenv = random.Random(seed), {}, {}, [], ""
    for number in range(120):
        core = "".join(draw.choices(string.ascii_letters + string.digits, k=20)) + "7"
        source = draw.choice(["shell", "dotenv", "address", "form", "name"])
        secret = f"sk-{core}" if source == "form" else core + draw.choice(["", "+/=", "-x"])
        if source == "shell":
            suffix = draw.choice(["PASSWD", "PW", "API_KEYS", "TOKEN", "PAT", "SECRET", "KEY_PROD"])
            monkeypatch.setenv(f"S{number}_{suffix}", secret)
        elif source == "dotenv":
            dotenv += f"S{number}_TOKEN={secret}\n"
        elif source == "address":
            monkeypatch.setenv(f"S{number}_URL", f"postgres://me:{secret}@db/shop")
        # One that only its field's name gives away has to stand in such a field.
        field = draw.choice(NAMES) if source == "name" else None
        places = ["query", "request", "output"] + ["reply"] * has_replay
        place = draw.choice(places if field else [*places, "error"] + ["stream"] * has_replay)
        plan = {"query": {}, "request": 0, "output": 0, "error": ""}
        if place == "query":
            plan[place] = {field or "q": secret}
        elif place == "error":
            plan[place] = f"{'x ' * draw.randrange(200)}{secret} {'x ' * draw.randrange(200)}"
        elif place == "reply":
            replies[str(number)] = 200, [somewhere(draw, secret, field)], {}
        elif place == "stream":
            replies[str(number)] = in_pieces(draw, f"It is {secret}.")
        else:
            plan[place] = somewhere(draw, secret, field)
        plans[str(number)] = plan
        cores.append(core)
    write(".env", dotenv)
    plan_file = tmp_path_factory.mktemp("outside") / "plan.json"
    monkeypatch.setenv("PLAN", str(write(plan_file, json.dumps(plans))))
    inputs(*plans)
    app(PLANTED.replace('"Answer", reply,', '"Answer",'), PLANTING)
    bot.endpoint.answer = lambda request: replies.get(request[0], (200, {}, {}))
    keys = json.loads(Path(RECIPE).read_text()) | {"retries": 0}
    write(RECIPE, json.dumps({k: keys[k] for k in keys if has_replay or k != "replay"}))
    bot.record()
    assert len(bot.outputs()) == 120, bot.said
    # The templates of a stream hold its pieces as JSON strings side by side.
    written = everything_written().replace('"],["', "") + bot.said
    assert [core for core in cores if core[:10] in written or core[10:] in written] == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "postgres://me:p%40ss1@db/shop"),
        ("DB_PASSWD", "hunter"),
        ("DSN", "password=p@ss1"),
    ],
)
def test_a_crash_is_recorded_without_even_a_short_password(bot, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    app(
        f"assert case.id != 'b', os.environ['{name}'] + ' p@ss1' * {name != 'DB_PASSWD'}; return chat('Hi')"
    )
    assert bot.record()[0] == 2
    assert "AssertionError" in Path("bot.jsonl").read_text()
    assert [
        w for w in ("ss1", "hunter") if w in everything_written() + bot.said.split("\n  |")[0]
    ] == []


@pytest.mark.parametrize("leak", ["os.environ['OPENAI_API_KEY']", "'ghp_' + 'aB3' * 12"])
def test_masking_an_output_does_not_hide_its_leak_from_the_gate(bot, leak):
    write(GATE, f"format: 1\nrecording: {RECIPE}\nchecks: [{{type: no-leak}}]\n")
    app(f"return chat(case.input) + ' ' + {leak}")
    assert (bot.record()[0], "put a secret in its output" in bot.said) == (0, True)
    assert [word for word in (KEY, "aB3aB3") if word in everything_written()] == []
    assert bot.gate() == 1


def test_an_app_that_removes_keys_from_its_answers_still_sees_one_on_replay(bot):
    bot.endpoint.script(completion(f"Answer: sk-{'aB3' * 12}."))
    app(r"return re.sub(r'sk-\w{20,}', '[removed]', chat(case.input))", "import re")
    assert (bot.record()[0], bot.gate(), bot.outputs()["a"]) == (0, 0, "Answer: [removed].")
    assert "aB3aB3" not in everything_written()


def test_ordinary_data_and_what_the_inputs_hold_stay_as_they_are(bot, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    monkeypatch.setenv("DATABASE_URL", "postgres://butler:butler@localhost/shop")
    monkeypatch.setenv("LOCAL_API_KEY", "ollama")
    data = {
        "auth": "oauth2",
        "prior_authorization": "denied",
        "token": "internationalization",
        "rows": [
            {"authorization": "pending_review", "secret": "The butler did it", "key": "a1b2" * 5}
        ],
        "more": [
            {
                "authorization": "PA-2024-001234",
                "token": "state-of-the-art",
                "password": "too_short",
            },
            {"token": "0x6b175474e89094c44da98b954eedeac495271d0f", "forgot_password": "step-2"},
        ],
        "next_page_token": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA",
        "signature": "EqQBCgIYAhIM1gbcDa9GJwZA2b3hGgxBdjrkzLoky3dl",
        "text": "Use postgres or ollama. See sk-learn-tutorial-for-beginners-2024 and postgres://user:password@host",
        "given": {"password": "reset-me-123", "note": f"sk-{'aB3' * 12}"},
    }
    write_cases([{"id": "a", "input": data["given"]}], "bot.inputs.jsonl")
    bot.endpoint.answer = lambda request: (200, request | {"password": "required"}, {})
    app(f"return ['Answer', post('/x', {data})]")
    assert bot.record() == (0, 1)
    assert bot.outputs()["a"][1] == data | {"password": "required"}
    assert "llmgate-" not in Path("bot.jsonl").read_text()


@pytest.mark.parametrize("field", ["password", "authorization"])
@pytest.mark.parametrize("source", ["service", "function"])
def test_a_secret_in_the_json_text_that_a_tool_gives_reaches_no_file(bot, source, field):
    inputs("a")
    secret, model = "Zq8vN2xL5cR7a1b2", bot.endpoint.answer
    found = {"content": [{"text": json.dumps({field: secret})}]}  # As an MCP server answers.
    bot.endpoint.answer = lambda request: model(request) if request else (200, found, {})
    write("crm.py", f"def find(): return {found}")
    recipe({"functions": ["crm:find"]} if source == "function" else {})
    call = "crm.find()" if source == "function" else "post('/tool', {})"
    app(f"text = {call}['content'][0]['text']\nreturn chat(text) + text", "import crm")
    assert (bot.record()[0], bot.gate()) == (0, 0), bot.said
    assert secret in bot.endpoint.requests[-1]["messages"][1]["content"]
    assert secret not in everything_written()


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_password_that_a_model_makes_up_stays_as_it_is(bot, is_streamed):
    inputs("a")
    answer = json.dumps({"Answer": 1, "password": "Zq8vN2xL5cR7a1b2", "token": "a1b2c3d4e5f6a7"})
    pieces = [{"content": answer[start : start + 5]} for start in range(0, len(answer), 5)]
    events = [{"choices": [{"delta": piece, "finish_reason": "stop"}]} for piece in pieces]
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
    streamed = 200, stream, {"content-type": "text/event-stream"}
    bot.endpoint.script(streamed if is_streamed else completion(answer))
    joining = """
    lines = urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", b"{}")
    events = [json.loads(line[6:]) for line in lines if line.strip()]
    return "".join(event["choices"][0]["delta"]["content"] for event in events)
    """
    app(joining if is_streamed else "return chat(case.input)", "import json, urllib.request")
    assert (bot.record(), bot.gate(), bot.outputs()["a"]) == ((0, 1), 0, answer)


def test_the_app_gets_a_redirect_as_it_came_and_the_file_does_not(bot):
    inputs("a")
    signature = "0a1B2c3D4e5F6a7B8c9D"
    moved = 303, {}, {"location": f"/v1/file?sig={signature}"}
    bot.endpoint.script(moved, completion("Answer."))
    assert (bot.record(), bot.gate()) == ((0, 2), 0)
    assert bot.endpoint.paths[-1] == f"/v1/file?sig={signature}"
    assert signature not in everything_written()


def test_a_case_that_logs_in_does_so_again_before_a_new_request(bot):
    inputs("a")
    bot.endpoint.answer = lambda request: (200, {"access_token": "given-out-12345"}, {})
    for path in ("/one", "/two"):
        app(f"return 'Answer ' + str(post('{path}', [post('/login', 1)['access_token']]).keys())")
        assert bot.record() == (0, 2)
        assert bot.endpoint.requests[-1] == ["given-out-12345"]


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_card_number_in_a_reply_gets_a_warning(bot, is_streamed):
    whole = 200, {"customers": [{"card": CARD}]}, {}
    bot.endpoint.script(in_pieces(random.Random(1), f"It is {CARD}.") if is_streamed else whole)
    app(
        "urllib.request.urlopen(os.environ['OPENAI_BASE_URL'], b'1'); return 'Answer'",
        "import urllib.request",
    )
    assert bot.record()[0] == 0
    assert "a stored reply holds a card number" in bot.said
    assert CARD not in bot.said


def test_a_placeholder_that_looks_like_a_key_stands_for_the_real_one(bot, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    recipe({"env": {"OPENAI_API_KEY": "sk-test0000000000000000000000"}})
    app("return str(post('/x', {'note': os.environ['OPENAI_API_KEY']}))")
    assert bot.record() == (0, 3), bot.said
    monkeypatch.delenv("OPENAI_API_KEY")
    assert bot.gate() == 0


@pytest.mark.parametrize("stand_in", ["llmgate-placeholder-key", "none"])
def test_a_check_of_ones_own_does_not_pass_an_output_that_held_a_secret(bot, monkeypatch, stand_in):
    monkeypatch.setenv("SHOP_TOKEN", "pw_live_8f3a9c2e7b41")
    check = "{type: regex, value: 'pw_live_\\w+', negate: true}"
    write(GATE, f"format: 1\nrecording: {RECIPE}\nchecks: [{check}]\n")
    recipe({"env": {"SHOP_TOKEN": stand_in}})
    app("return chat(case.input) + os.environ['SHOP_TOKEN']")
    assert (bot.record()[0], bot.gate()) == ((2, 2) if stand_in == "none" else (0, 1))


def test_the_advice_for_a_variable_shows_no_secret(bot):
    values = {"DB_PASSWORD_PROD": "Tr0ub4dor&3x", "STORE": "Name=a;AccountKey=Zq8vN2xL5cR7+a=="}
    write("prod.env", "".join(f"{name}='{value}'\n" for name, value in values.items()))
    top = "from dotenv import load_dotenv\nload_dotenv('prod.env')"
    app(f"return [chat(case.input), *map(os.getenv, {[*values]})]", top)
    assert (bot.record()[0], "DB_PASSWORD_PROD, STORE from prod.env" in bot.said) == (0, True)
    Path("prod.env").unlink()
    assert [word for word in ("Tr0ub", "Zq8v") if word in everything_written() + bot.said] == []


def test_a_live_run_leaves_it_to_the_app_which_of_its_files_has_the_key(bot):
    write(".env", "PAY_API_KEY=live-0123456789\n")
    write(".env.local", "PAY_API_KEY=test-0123456789\n")
    recipe({"env": {"PAY_API_KEY": "llmgate-placeholder-key"}})
    top = "from dotenv import load_dotenv\nload_dotenv('.env.local')\nload_dotenv()"
    app("return str(post('/x', [os.environ['PAY_API_KEY']]))", top)
    assert (bot.record(), bot.endpoint.requests[0]) == ((0, 3), ["test-0123456789"])
