"""What an app draws, and the order in which its equal requests arrive, need no word in the recipe."""

import re
import time
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from llmgate_nb.recording.replay import live

from bot import CALLS, GATE, RECIPE, app, as_command, inputs, recipe, to_paste
from endpoint import completion, failure
from support import write

POOL = "from concurrent.futures import ThreadPoolExecutor as Pool"
# The first to be started is the last to send in a live run, and the first in a replay.
ASK = """
import threading
def ask(n):
    is_live = "placeholder" not in os.environ["OPENAI_API_KEY"]
    threading.Event().wait(0.05 * (2 - n if is_live else n))
    return chat("Same")
def in_threads():
    found = {}
    threads = [threading.Thread(target=lambda n=n: found.update({n: ask(n)})) for n in range(3)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    return [found[n] for n in range(3)]
async def ask_later(n):
    return await asyncio.to_thread(ask, n)
async def in_tasks():
    return await asyncio.gather(*map(ask_later, range(3)))
"""


def edit(old, new):
    Path("bot.py").write_text(Path("bot.py").read_text().replace(old, new))


@pytest.mark.parametrize(
    "drawn",
    [
        "uuid.uuid4()",
        "'ORD-' + uuid.uuid4().hex[:6].upper()",
        "uuid.uuid4().hex[:4]",
        "random.randint(1000, 10**9)",
        "''.join(random.choices('ABCDEF123', k=9))",
        "random.sample(range(99), 9)",
    ],
)
def test_what_the_app_draws_is_drawn_again_and_differs_between_cases_and_live_runs(bot, drawn):
    app(f"drawn = str({drawn}); return [chat(drawn), drawn]")
    assert (bot.record(), bot.gate()) == ((0, 3), 0), bot.said
    first, stored = {output[1] for output in bot.outputs().values()}, Path(CALLS).read_text()
    assert first == {request["messages"][1]["content"] for request in bot.endpoint.requests}
    assert (len(first), bot.record(), Path(CALLS).read_text()) == (3, (0, 0), stored)
    bot.record("--fresh")
    assert first != {output[1] for output in bot.outputs().values()}


def test_a_draw_in_another_function_or_by_a_library_shifts_nothing(bot):
    body = "return chat(f'{uuid.uuid4()} {random.random()}')"
    app(body)
    bot.record()
    app(f"log(); {body}", "def log(): uuid.uuid4(), random.random()")
    assert bot.gate() == 0, bot.said


def test_sending_the_wrong_one_of_two_ids_is_seen(bot):
    app("a, b = uuid.uuid4(), uuid.uuid4(); chat(f'Open {a} and {b}'); return chat(f'Close {a}')")
    bot.record()
    edit("Close {a}", "Close {b}")
    assert bot.gate() == 2
    assert "no stored reply" in bot.said


def test_an_id_that_only_the_output_holds_is_numbered_and_one_from_the_data_stays(bot):
    known = "1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed 018f3c2a-7b1e-7c3d-8a4f-0123456789ab"
    seventh = "uuid.UUID(f'{time.time_ns() // 10**6:012x}7{os.urandom(10).hex()[1:]}')"
    app(
        f"a = uuid.uuid4(); return f'{{chat(case.input)}} {{a}} {{seventh()}} {{a.hex}} {known}'",
        f"def seventh(): return {seventh}",
    )
    assert (bot.record(), bot.gate()) == ((0, 3), 0), bot.said
    one, two = (f"00000000-0000-4000-8000-00000000000{n}" for n in (1, 2))
    assert bot.outputs()["a"] == f"Answer 1. {one} {two} {one.replace('-', '')} {known}"


def test_an_id_that_nothing_shows_is_new_in_each_run_as_it_may_name_a_file(bot):
    app(
        "os.makedirs('out', exist_ok=True); open(f'out/{uuid.uuid4()}', 'x'); return chat(case.input)"
    )
    recipe({"allow": {"files": ["out/"]}})
    assert (bot.record(), bot.gate(), bot.gate()) == ((0, 3), 0, 0), bot.said


def test_another_try_of_a_case_does_not_order_again_under_a_new_id(bot):
    write("shop.py", "def order(name): open('orders', 'a').write(name + '\\n')")
    inputs("a")
    answer = bot.endpoint.answer
    bot.endpoint.answer = lambda r: answer(r) if bot.endpoint.requests[1:] else failure(500, "Busy")
    app("shop.order(str(uuid.uuid4())); return chat(case.input)", "import shop")
    recipe({"functions": ["shop:order"]})
    assert (bot.record(), bot.gate()) == ((0, 2), 0), bot.said
    assert len(Path("orders").read_text().split()) == 1


def test_the_apps_own_seed_gives_what_it_gives_anywhere(bot):
    app("random.seed(1); return [chat(case.input), random.random()]")
    bot.record()
    assert bot.outputs()["a"][1] == 0.13436424411240122


@pytest.mark.parametrize(
    "way", ["Pool().map(ask, range(3))", "in_threads()", "asyncio.run(in_tasks())"]
)
def test_equal_requests_each_get_their_own_reply_in_whichever_order_they_arrive(bot, way):
    answer = bot.endpoint.answer
    bot.endpoint.answer = lambda request: (answer(request), time.sleep(0.2))[0]
    inputs("a")
    app(f"return chat(' '.join({way}))", POOL + ASK)
    assert (bot.record(), bot.gate()) == ((0, 4), 0), bot.said
    assert len(set(re.findall(r"\d", bot.endpoint.requests[-1]["messages"][1]["content"]))) == 3
    edit("ask", "question")
    assert bot.gate() == 0, bot.said


def test_parallel_tasks_each_draw_their_own_ids(bot):
    inputs("a")
    top = POOL + ASK.replace('"Same"', "f'{n} {uuid.uuid4()} {random.random()}'")
    app("return ' '.join(Pool().map(ask, range(3)))", top)
    assert (bot.record(), bot.gate()) == ((0, 3), 0), bot.said


def test_a_commands_equal_look_ups_share_one_reply(bot):
    answer = bot.endpoint.answer
    bot.endpoint.answer = lambda request: (answer(request), time.sleep(0.2))[0]
    inputs("a")
    get = "from urllib.request import urlopen\ndef get(n): return urlopen(os.environ['OPENAI_BASE_URL'] + '/n').read()"
    app("return chat(str(list(Pool().map(get, range(2)))))", f"{POOL}\n{get}")
    as_command()
    assert (bot.record(), bot.gate(), len(bot.calls())) == ((0, 2), 0, 3), bot.said


GUARDED = """
import json

async def ask(text):
    port = int(os.environ["OPENAI_BASE_URL"].split(":")[2].split("/")[0])
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]})
    head = f"POST /v1/chat/completions HTTP/1.0\\r\\nContent-Length: {len(body)}\\r\\n\\r\\n"
    writer.write((head + body).encode())
    try:
        return (await reader.read()).decode()
    finally:
        writer.close()
"""


@pytest.mark.parametrize(("wait", "code"), [(0, 0), (1.2, 2)])
def test_a_request_is_cancelled_because_of_another_reply_but_not_by_a_time_out(bot, wait, code):
    call = {"id": "c", "type": "function", "function": {"name": "refund", "arguments": "{}"}}

    def answer(request):
        is_guard = request["messages"][0]["content"] == "Guard"
        time.sleep(0.1 if is_guard else 0.4 + wait)
        return completion("Stop.") if is_guard else completion(None, tool_calls=[call])

    bot.endpoint.answer = answer
    inputs("a")
    body = f"""
        agent = asyncio.create_task(ask("Agent"))
        await ask("Guard")
        await asyncio.wait([agent], timeout={wait})
        agent.cancel()
        return f"Answer: stopped at {{time.time()}}."
    """
    app(body, GUARDED, "async def answer(case):")
    recipe(retries=0)
    assert bot.record() == (code, 2), bot.said
    if code:
        assert "stopped waiting" in bot.said
    else:
        check = "{id: a, type: tool-sequence, forbidden: [refund]}"
        write(GATE, f"format: 1\nrecording: {RECIPE}\nchecks: [{check}]")
        assert bot.gate() == 0, bot.said
        edit("timeout=0", "timeout=9")  # The agent now gets its reply.
        assert bot.gate() == 1, bot.said


def test_the_name_of_a_span_in_the_output_is_the_same_in_each_run(bot):
    app("return f'{chat(case.input)} 00-{os.urandom(16).hex()}-{os.urandom(8).hex()}-01'")
    assert (bot.record(), bot.gate()) == ((0, 3), 0), bot.said


def test_a_record_that_was_stopped_does_not_order_again_under_a_new_id(bot):
    inputs("a")
    order = "post('/orders', {'id': str(uuid.uuid4()), 'at': time.time(), 'n': random.random()})"
    app(f"{order}; open('log', 'a'); return chat(case.input)")
    assert bot.record()[0] == 2
    recipe(to_paste(bot.said))
    assert (bot.record(), bot.endpoint.paths.count("/v1/orders")) == ((0, 1), 1), bot.said


def test_what_is_committed_does_not_tell_an_id_that_was_masked(bot, monkeypatch):
    """Two live runs that start at the same time have the same `start` line."""
    inputs("a")
    app("post('/users', {'password': uuid.uuid4().hex}); return chat(case.input)")
    now = datetime.now(UTC)
    monkeypatch.setattr(live, "datetime", SimpleNamespace(now=lambda zone: now))
    assert (bot.record()[0], bot.record("--fresh")[0]) == (0, 0), bot.said
    first, second = (request["password"] for request in bot.endpoint.requests[::2])
    assert first != second
    assert second not in Path(CALLS).read_text()


def test_two_kinds_of_task_that_share_a_helper_do_not_swap_their_ids(bot):
    inputs("a")
    top = (
        POOL
        + ASK.replace('"Same"', "f'{n} {uuid.uuid4()}'")
        + "def one(): return ask(0)\ndef two(): return ask(2)"
    )
    app("return ' '.join(each.result() for each in list(map(Pool().submit, (one, two))))", top)
    assert (bot.record(), bot.gate()) == ((0, 2), 0), bot.said


def test_a_function_of_random_can_be_copied_and_pickled(bot):
    app(
        "pickle.loads(pickle.dumps(copy.deepcopy([random.choice])))[0]('a'); return chat('Hi')",
        "import copy, pickle",
    )
    assert bot.record()[0] == 0, bot.said
