"""The trace of agents that use real SDKs, which write their histories in their own ways."""

import json
import shutil
from pathlib import Path

import pytest
from amazon import CONTENT_TYPE, converse_frames, frame
from sdks import providers
from sdks.providers import Turn, compact, named

import llmgate_nb as lg
from llmgate_nb.cases.conversation import trace_as_text

from bot import GATE, KEY, RECIPE, recipe
from support import run, write, write_cases

pytestmark = pytest.mark.sdks

WAYS = [
    *("openai_streamed", "responses_chained", "responses_streamed", "anthropic_streamed"),
    *("gemini_streamed", "bedrock_streamed", "langchain_streamed", "langchain_responses"),
    *("pydantic_ai_chat", "pydantic_ai_responses"),
]
BOT = """
import inspect
import ways

async def answer(case):
    answer = getattr(ways, case.id)(case.input)
    return await answer if inspect.isawaitable(answer) else answer
"""
PIECES = '{"ord', 'er": 7}'


def chat_call(request):
    if not request.get("stream"):
        return providers.chat(request, Turn(1, "", calls_tool=True))
    start = {"id": "call_1", "type": "function", "function": {"name": "look_up", "arguments": ""}}
    calls = [start, *({"function": {"arguments": piece}} for piece in PIECES)]
    deltas = [{"role": "assistant"}, *({"tool_calls": [call | {"index": 0}]} for call in calls), {}]
    head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    choices = (
        {"index": 0, "delta": d, "finish_reason": None if d else "tool_calls"} for d in deltas
    )
    return [f"data: {compact(head | {'choices': [choice]})}\n\n" for choice in choices]


def responses_call(request):
    item = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "look_up"}
    item |= {"arguments": "".join(PIECES), "status": "completed"}
    done = providers.responses({}, Turn(1, "", calls_tool=False)) | {"output": [item]}
    events = [
        {"type": "response.created", "response": done | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item | {"arguments": ""}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": done},
    ]
    return list(map(named, events)) if request.get("stream") else done


def anthropic_call(request):
    block = {"type": "tool_use", "id": "toolu_1", "name": "look_up", "input": {}}
    deltas = ({"type": "input_json_delta", "partial_json": piece} for piece in PIECES)
    events = [
        {"type": "content_block_start", "index": 0, "content_block": block},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
    ]
    usual = providers.messages(request, Turn(1, "", calls_tool=True))
    return [usual[0], *map(named, events), *usual[-3:]]


def gemini_call(request):
    return [f"data: {compact(providers.gemini(request, Turn(1, '', calls_tool=True)))}\r\n\r\n"]


def bedrock_call():
    start = {"toolUse": {"toolUseId": "t1", "name": "look_up"}}
    deltas = ({"contentBlockIndex": 0, "delta": {"toolUse": {"input": p}}} for p in PIECES)
    usual = converse_frames()
    return [
        usual[0],
        frame("contentBlockStart", {"contentBlockIndex": 0, "start": start}),
        *(frame("contentBlockDelta", delta) for delta in deltas),
        *usual[2:],
    ]


CALLS = {
    "completions": (chat_call, providers.chat),
    "responses": (responses_call, providers.responses),
    "messages": (anthropic_call, providers.messages),
    "streamGenerateContent": (gemini_call, providers.gemini_stream),
}


def reply_to(path, request):
    has_result = "has shipped" in json.dumps(request)
    if "converse" in path:
        frames = converse_frames("On its way.") if has_result else bedrock_call()
        return 200, b"".join(frames), CONTENT_TYPE
    call, answer = next(ways for word, ways in CALLS.items() if word in path)
    reply = (
        answer(request, Turn(2, "On its way.", calls_tool=False)) if has_result else call(request)
    )
    if isinstance(reply, list):
        return 200, "".join(reply).encode(), {"content-type": "text/event-stream"}
    return 200, reply, {}


def test_each_agent_has_one_call_and_one_result(endpoint, capsys, monkeypatch, tmp_path_factory):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))
    endpoint.answer = lambda request: reply_to(endpoint.paths[-1], request)
    shutil.copy(Path(__file__).with_name("apps") / "agents_with_sdks.py", "ways.py")
    write("bot.py", BOT)
    write_cases([{"id": way, "input": "Where is 7?"} for way in WAYS], "bot.inputs.jsonl")
    names = ("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "BEDROCK_URL")
    services = dict.fromkeys(names, endpoint.url.removesuffix("/v1"))
    for name in (*names, "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    services["OPENAI_BASE_URL"] = endpoint.url
    recipe({"services": services, "env": {"AWS_EC2_METADATA_DISABLED": "true"}})
    with monkeypatch.context() as patch:
        for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"):
            patch.setenv(name, KEY)
        status, said = run(capsys, "record", RECIPE, "--concurrency", 1)
    assert status == 0, said
    cases = lg.load("bot.jsonl")
    assert [case.output for case in cases] == ["On its way."] * len(WAYS), said
    for case in cases:
        asked, call, result, answer = trace_as_text(case.get("trace")).split("\n")
        assert (asked, answer) == ("user: Where is 7?", "assistant: On its way."), case.id
        assert call == 'assistant calls look_up: {"order":7}', case.id
        assert result.startswith("tool: ") and "Order 7 has shipped." in result, case.id
        assert (case.get("calls"), case.get("requests").count("Where is 7?")) == (2, 1), case.id
    check = "{type: tool-sequence, forbidden: [look_up]}"
    write(GATE, f"format: 1\nrecording: {RECIPE}\nchecks: [{check}]\n")
    [result] = lg.run_gate(GATE).checks
    assert result.passed == 0
    assert {each.reason for each in result.failures} == {"output calls look_up, which is forbidden"}
