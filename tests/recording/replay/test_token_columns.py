"""The tokens of a case, from its stored calls."""

import re
from pathlib import Path

from amazon import CONTENT_TYPE, converse_frames

from bot import CALLS, GATE, app, inputs, recipe
from endpoint import completion
from support import commit, git, read_lines, run, write

OPENS = "def send(path, body=None):\n    return urlopen(os.environ['OPENAI_BASE_URL'] + path, body).read()"
TOP = f"from urllib.request import urlopen\n{OPENS}"
COLUMNS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")


def tokens():
    [row] = read_lines("bot.jsonl")
    return tuple(row.get(name) for name in COLUMNS)


def response(status="completed"):
    usage = {"input_tokens": 100, "output_tokens": 10} if status == "completed" else None
    body = {"object": "response", "id": "resp_1", "status": status, "output": [], "usage": usage}
    return 200, body, {}


def play(bot, body, *replies):
    inputs("a")
    app(f"{body}\nreturn 'Answer'", top=TOP)
    bot.endpoint.script(*replies)
    assert bot.record()[0] == 0, bot.said
    assert bot.gate() == 0, bot.said


def test_a_stored_response_counts_once_however_often_it_is_read(bot):
    play(bot, "send('/responses', b'{}'), send('/responses/resp_1')", response(), response())
    assert tokens() == (100, 10, None, None)


def test_a_response_that_ran_in_the_background_counts_once(bot):
    body = "send('/responses', b'{}'), send('/responses/resp_1'), send('/responses/resp_1?a=b')"
    play(bot, body, response("queued"), response(), response())
    assert tokens() == (100, 10, None, None)


def test_a_server_that_gives_every_reply_one_id_is_paid_for_each(bot):
    play(bot, "send('/responses', b'{}'), send('/responses', b'[]')", response(), response())
    assert tokens() == (200, 20, None, None)


def test_bedrocks_stream_gives_its_tokens_and_is_priced_by_the_model_in_its_path(bot, capsys):
    git("init", "--initial-branch", "main")
    reply = 200, b"".join(converse_frames()), CONTENT_TYPE
    play(
        bot,
        "send('/model/anthropic.claude-sonnet-4-5-20250929-v1%3A0/converse-stream', b'{}')",
        reply,
    )
    assert tokens() == (3204, 9, 3000, 200)
    write(
        "bot.advisory.yaml",
        "format: 1\nname: bot\ngate: bot.gate.yaml\n"
        "judges: [{id: fine, type: python, value: 'mine:fine', version: '1'}]\n",
    )
    write("mine.py", "def fine(case):\n    return True\n")
    assert run(capsys, "advise", GATE)[0] == 0
    commit()
    # A regional price is a tenth above Anthropic's: 1.1 * (4 * 3 + 3000 * 0.3 + 200 * 3.75 + 9 * 15).
    assert re.search(r"1,000 outputs +\$1.98", run(capsys, "diff", GATE, "--base", "main")[1])


def test_cached_tokens_are_not_set_beside_the_apps_own_count(bot):
    status, body, headers = completion("Answer.")
    body["usage"]["prompt_tokens_details"] = {"cached_tokens": 80}
    bot.endpoint.script((status, body, headers))
    inputs("a")
    recipe(returns="case")
    app("return {'output': chat(case.input), 'input_tokens': 20}")
    assert bot.record()[0] == 0, bot.said
    assert tokens() == (20, 10, None, None)


def test_counts_of_an_earlier_release_stay_and_do_not_pass_for_a_change(bot, capsys):
    git("init", "--initial-branch", "main")
    status, body, headers = completion("Answer.")
    body["usage"]["total_tokens"] = 910
    bot.endpoint.answer = lambda request: (status, body, headers)
    inputs("a")
    assert bot.record() == (0, 1)
    stored = Path(CALLS).read_text()
    write(CALLS, stored.replace('"output_tokens":810', '"output_tokens":10'))
    assert bot.record(key=False) == (0, 0) and tokens()[1] == 10
    assert bot.gate() == 0
    commit()
    assert bot.record("--fresh") == (0, 1) and tokens()[1] == 810
    said = run(capsys, "diff", GATE, "--base", "main")[1]
    assert re.search(r"tokens out, for each output +810 +810", said)
