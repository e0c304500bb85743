"""What providers and frameworks add to the common shapes."""

import json

import pytest

from support import answer, gate, numbered

KEY = "sk-" + "a1B2" * 8
SURE = {"type": "equals", "value": "Sure!"}
NO_WIPE = {"type": "tool-sequence", "forbidden": ["wipe"]}
WHOLE = {"type": "no-cut-off"}


def said(**keys):
    return {"role": "assistant", "content": "Sure!", **keys}


def completion(message, **keys):
    return {"object": "chat.completion", "choices": [{"message": message}], **keys}


def content(*parts):
    return {"role": "model", "parts": list(parts or [{"text": "Sure!"}])}


def event(**keys):
    actions = {"state_delta": {"city": "Pune"}, "artifact_delta": {}}
    about = {"invocation_id": "e-1", "author": "helper", "id": "1", "timestamp": 1.5}
    return about | {"actions": actions, "node_info": {"path": "helper@1"}} | keys


def azure(blocked):
    results = {"hate": {"filtered": blocked, "severity": "safe"}}
    filters = [{"blocked": blocked, "source_type": "completion", "content_filter_results": results}]
    return {"object": "response", "output": [said(type="message")], "content_filters": filters}


def groq(kind, **arguments):
    ran = {"index": 0, "type": kind, "arguments": json.dumps(arguments), "output": "Found"}
    breakdown = {"models": [{"model": "m", "usage": {"prompt_tokens": 1}}]}
    return completion(said(executed_tools=[ran]), usage_breakdown=breakdown)


def cohere(plan):
    message = said(content=[{"type": "text", "text": "Sure!"}], tool_plan=plan)
    return {"id": "1", "finish_reason": "COMPLETE", "message": message}


def events(*chunks, end="stop"):
    last = [{"type": "finish", "finishReason": end}] if end else []
    every = [{"type": "start"}, {"type": "start-step"}, *chunks, *last]
    lines = [json.dumps(chunk, separators=(",", ":")) for chunk in every]
    return "".join(f"data: {line}\n\n" for line in [*lines, "[DONE]"])


def pieces(*texts):
    return [{"type": "text-delta", "id": "t", "delta": text} for text in texts]


LINES = (
    '0:"Let me see."\n9:{"toolCallId":"c1","toolName":"look","args":{}}\n'
    'a:{"toolCallId":"c1","result":"Found"}\ne:{"finishReason":"tool-calls","isContinued":false}\n'
    '0:"Su"\n0:"re!"\ne:{"finishReason":"stop"}\nd:{"finishReason":"stop","usage":{"promptTokens":1}}\n'
)
REPLIES = {
    "adk's response": {"content": content(), "finish_reason": "STOP", "model_version": "g"},
    "a candidate": {"content": content(), "finishReason": "STOP"},
    "adk's events": [event(content=content()), event()],
    "adk's session": {"app_name": "a", "user_id": "u", "events": [event(content=content())]},
    "azure": azure(False),
    "gemini through openai": completion(said(thought_signature="c2ln")),
    "cohere": cohere("I will answer."),
    "groq": groq("search", query="tea"),
    "swarm": [said(sender="Triage Agent", function_call=None)],
    "litellm": said(reasoning_items=[{"type": "reasoning", "id": "r", "summary": []}]),
    "a server's own figures": completion(said(), prompt_logprobs=[None, {"7": {"rank": 1}}]),
    "vercel's events": events(*pieces("Su", "re!"), {"type": "finish-step"}, {"type": "data-a"}),
    "vercel's lines": LINES,
}


@pytest.mark.parametrize("reply", REPLIES.values(), ids=REPLIES)
def test_an_ordinary_reply_is_read(reply):
    assert [answer(check, reply) for check in (SURE, NO_WIPE, WHOLE)] == ["yes"] * 3
    assert answer({"type": "is-json"}, reply) == "no"


@pytest.mark.parametrize(
    "reply",
    [
        {"content": content(), "finish_reason": "MAX_TOKENS"},
        event(content=content(), error_code="MAX_TOKENS", error_message="Too long"),
        events(*pieces("Sure!"), end="length"),
        LINES.replace("stop", "length"),
    ],
)
def test_a_reply_that_was_cut_off_says_so(reply):
    assert answer(WHOLE, reply) == "no"


@pytest.mark.parametrize(
    "reply",
    [
        {"reply": said(), "finish_reason": "length"},
        {"text": "Sure!", "generation_id": "1", "finish_reason": "MAX_TOKENS", "meta": {}},
        {"content": content(), "afterthought": "Bye"},
        event(content=content(), partial=True),
        said(sender={"note": "Bye"}),
        completion(said(), extra=[{"deep": ["Bye"]}]),
        events(*pieces("Sure!"), end=None),
        events(*pieces("Sure!"), {"type": "new-kind", "text": "Bye"}),
        events(*pieces("Sure!"), {"type": "error", "errorText": "Overloaded"}),
        LINES.partition("d:")[0],
        LINES + "Bye",
        '0:"Sure"\n3:"Overloaded"\n',
    ],
)
def test_what_is_not_understood_or_not_whole_does_not_pass(reply):
    assert answer({"type": "length", "min": 1}, reply) == "unreadable"


def test_adks_error_is_a_crash():
    failed = event(error_code="RESOURCE_EXHAUSTED", error_message="Slow down")
    verdict = gate({"type": "is-json"}, numbered(failed))
    assert "crashed" in verdict.checks[0].failures[0].reason


@pytest.mark.parametrize(
    "reply", [azure(True), {"error_code": "SAFETY", "finish_reason": "SAFETY"}]
)
def test_a_reply_that_a_filter_blocked_is_a_refusal(reply):
    assert [answer({"type": "is-refusal"}, one) for one in (azure(False), reply)] == ["no", "yes"]


@pytest.mark.parametrize(
    ("reply", "tool"),
    [
        (event(content=content({"function_call": {"name": "wipe", "args": {}}})), "wipe"),
        (groq("search"), "web_search"),
        (groq("python"), "code_interpreter"),
        (LINES, "look"),
        (events({"type": "tool-input-start", "toolCallId": "c", "toolName": "wipe"}), "wipe"),
    ],
)
def test_its_calls_are_seen(reply, tool):
    assert answer({"type": "tool-sequence", "forbidden": [tool]}, reply) == "no"


@pytest.mark.parametrize(
    "reply", [cohere(KEY), groq("search", query=KEY), events(*pieces(KEY[:9], KEY[9:]))]
)
def test_a_secret_in_it_is_found(reply):
    assert answer({"type": "no-leak"}, reply) == "no"


@pytest.mark.parametrize(
    "output",
    [
        {"content": {"title": "Tea", "parts": ["cup", "pot"]}},
        {"error_code": "NO_ORDER", "error_message": "No such order"},
        {"text": "Tea", "finish_reason": "stop", "generation_id": "1", "error_code": None},
        [{"type": "start"}, {"type": "finish"}],
    ],
)
def test_an_apps_own_json_stays_plain(output):
    assert answer({"type": "json-schema", "value": {"const": output}}, output) == "yes"


def test_a_numbered_list_is_no_stream():
    text = '0:"tea"\n1:"milk"\n'
    assert answer({"type": "equals", "value": text}, text) == "yes"
