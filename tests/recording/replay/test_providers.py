"""What real SDKs and providers do, shown without an SDK. tests/sdks has the SDKs themselves."""

import json
import threading

import pytest

from llmgate_nb.cases.conversation import Usage, failure_in_reply, usage_of
from llmgate_nb.recording.replay.bodies import body_of

from bot import app, inputs
from endpoint import completion, failure

OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
RESPONSE = {"object": "response", "model": "m", "output": [], "error": None}
WORD = {"choices": [{"delta": {"content": "Answer"}}]}


def stream(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


@pytest.mark.parametrize(
    "reply",
    [
        json.dumps(OVERLOADED),
        stream(WORD, OVERLOADED),
        stream(WORD, {"error": {"message": "Overloaded"}}) + "data: [DONE]\n\n",
        stream({"type": "error", "code": "server_error", "message": "Overloaded"}),
        stream({"type": "response.failed", "response": {"error": {"message": "Overloaded"}}}),
        '{"response": "Answer", "done": false}\n{"error": "Overloaded"}\n',
    ],
)
def test_an_error_after_status_200_is_found(reply):
    assert "Overloaded" in failure_in_reply(reply)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        stream(WORD, WORD | {"error": None}),
        json.dumps(RESPONSE | {"status": "queued"}),
        '{"id": 1, "error": null}\n{"id": 2, "error": {"message": "A row of a stored file"}}\n',
    ],
)
def test_a_reply_that_is_no_error(reply):
    assert failure_in_reply(reply) is None


def test_a_stream_that_ends_in_an_error_is_asked_for_again_and_not_stored(bot):
    broken = 200, stream(WORD, OVERLOADED).encode(), {"content-type": "text/event-stream"}
    bot.endpoint.script(broken, completion("Answer."))
    inputs("a")
    assert bot.record() == (0, 2), bot.said
    assert len(bot.calls()) == 1


def test_a_refusal_that_asks_for_a_retry_is_not_stored(bot):
    bot.endpoint.script(failure(409, "Locked", {"x-should-retry": "true"}), completion("Answer."))
    inputs("a")
    assert bot.record() == (0, 2), bot.said


def test_an_app_may_return_the_headers_of_a_provider_behind_cloudflare(bot):
    status, body, _ = completion("Answer.")
    bot.endpoint.script((status, body, {"set-cookie": "__cf_bm=123; path=/"}))
    app(
        "return dict(urlopen(os.environ['OPENAI_BASE_URL'] + '/chat/completions', b'{}').headers)",
        top="from urllib.request import urlopen",
    )
    inputs("a")
    assert bot.record() == (0, 1), bot.said


def test_a_response_that_was_cut_off_says_so_whole_or_streamed():
    cut = RESPONSE | {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    events = stream({"response": RESPONSE | {"status": "in_progress"}}, {"response": cut})
    expected = Usage(model="m", finish_reason="max_output_tokens")
    assert usage_of(json.dumps(cut)) == usage_of(events) == expected


def test_tokens_that_a_gateway_gives_under_two_names_count_once():
    counts = {"prompt_tokens": 100, "cache_read_input_tokens": 80, "input_tokens": 20}
    counts |= {"completion_tokens": 5, "output_tokens": 5}
    expected = Usage(input_tokens=100, output_tokens=5, cached_tokens=80)
    assert usage_of(json.dumps({"usage": counts})) == expected


def test_events_with_other_keys_do_not_share_a_template():
    runs = body_of(stream({"a": "x"}, {"a": "y"}, {"b": "z"}).encode(), "text/event-stream").stream
    assert [run.gaps for run in runs] == [[["x"], ["y"]], [[]]]


def test_a_body_that_is_called_a_form_but_is_none_is_stored(bot):
    app("return chat('&a' * 20_000)")
    inputs("a")
    assert bot.record() == (0, 1), bot.said


def test_a_reply_that_came_after_the_app_gave_up_is_used_in_place_of_its_apology(bot):
    def slowly(request):
        threading.Event().wait(1.5)
        return completion("Answer.")

    bot.endpoint.answer = slowly
    app(
        "try:\n    return chat(case.input)\nexcept TimeoutError:\n    return 'Sorry.'",
        top="import socket\nsocket.setdefaulttimeout(0.7)",
    )
    inputs("a")
    assert bot.record() == (0, 1), bot.said
    assert bot.outputs() == {"a": "Answer."}
