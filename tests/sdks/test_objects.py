"""The SDKs' own objects, as an app would return them.

Each function gives a reply that says "Sure!" and calls `count` with `n`, and that tool's definition.
Where an SDK has a client, the object comes through it from a scripted server.
"""

import json
import subprocess
from pathlib import Path

import pytest
from amazon import CONTENT_TYPE, converse_frames

import llmgate_nb as lg
from llmgate_nb.cases.conversation.events import events_of
from llmgate_nb.checks import (
    Equals,
    ExpectedCalls,
    IsJson,
    NoCutOff,
    NoLeak,
    ToolCall,
    ToolSequence,
)

from endpoint import completion
from support import ROOT, write

pytestmark = pytest.mark.sdks

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
CHAT_TOOL = {"type": "function", "function": {"name": "count", "parameters": SCHEMA}}
ASKED = [{"role": "user", "content": "Count for jan@example.com"}]


def count(n: int) -> str:
    """Count up to n."""
    return "Counted"


def serve_chat(endpoint, n):
    function = {"name": "count", "arguments": json.dumps({"n": n})}
    status, body, headers = completion(
        "Sure!", "tool_calls", tool_calls=[{"id": "c1", "type": "function", "function": function}]
    )
    body["usage"]["total_tokens"] = 110
    endpoint.script(
        (status, body | {"id": "1", "object": "chat.completion", "created": 1}, headers)
    )


def openai_completion(endpoint, n):
    import openai

    serve_chat(endpoint, n)
    client = openai.OpenAI(base_url=endpoint.url, api_key="none")
    return client.chat.completions.create(model="m", messages=ASKED), [CHAT_TOOL]


def openai_message(endpoint, n):
    reply, tools = openai_completion(endpoint, n)
    return [*ASKED, reply.choices[0].message], tools


def openai_response(endpoint, n):
    import openai

    tools = [{"type": "function", "name": "count", "parameters": SCHEMA, "strict": False}]
    words = {"type": "output_text", "text": "Sure!", "annotations": []}
    output = [
        {"type": "reasoning", "id": "r1", "summary": []},
        {"type": "message", "id": "m1", "role": "assistant", "content": [words]},
        {
            "type": "function_call",
            "call_id": "c1",
            "name": "count",
            "arguments": json.dumps({"n": n}),
        },
    ]
    wipe = {"type": "function", "name": "wipe", "parameters": {"type": "object"}}
    body = {"object": "response", "status": "completed", "output": output, "tools": [*tools, wipe]}
    endpoint.script((200, body, {}))
    client = openai.OpenAI(base_url=endpoint.url, api_key="none")
    return client.responses.create(model="m", input="Count"), tools


def anthropic_message(endpoint, n):
    import anthropic

    content = [
        {"type": "thinking", "thinking": "They want a count.", "signature": "abc"},
        {"type": "text", "text": "Sure!"},
        {"type": "tool_use", "id": "c1", "name": "count", "input": {"n": n}},
    ]
    usage = {"input_tokens": 1, "output_tokens": 1}
    body = {"type": "message", "role": "assistant", "content": content, "usage": usage}
    endpoint.script((200, body | {"stop_reason": "tool_use"}, {}))
    client = anthropic.Anthropic(base_url=endpoint.url, api_key="none")
    reply = client.messages.create(model="m", max_tokens=9, messages=ASKED)
    return reply, [anthropic.beta_tool(count).to_dict()]


def gemini_response(endpoint, n):
    from google import genai
    from google.genai import types

    parts = [
        {"text": "Sure!"},
        {"functionCall": {"name": "count", "args": {"n": n}}, "thoughtSignature": "/+8="},
    ]
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    endpoint.script((200, {"candidates": [candidate]}, {}))
    with genai.Client(api_key="none", http_options={"base_url": endpoint.url}) as client:
        reply = client.models.generate_content(model="m", contents="Count")
    declared = types.FunctionDeclaration.from_callable_with_api_option(callable=count)
    return reply, [types.Tool(function_declarations=[declared])]


def bedrock_response(endpoint, n):
    import boto3

    content = [
        {"text": "Sure!"},
        {"toolUse": {"toolUseId": "c1", "name": "count", "input": {"n": n}}},
    ]
    body = {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "tool_use",
    }
    endpoint.script((200, body, {}))
    client = boto3.client(
        "bedrock-runtime",
        "us-east-1",
        endpoint_url=endpoint.url,
        aws_access_key_id="none",
        aws_secret_access_key="none",
    )
    tools = {"tools": [{"toolSpec": {"name": "count", "inputSchema": {"json": SCHEMA}}}]}
    return client.converse(modelId="m", messages=[], toolConfig=tools), tools


def ollama_response(endpoint, n):
    import ollama

    calls = [{"function": {"name": "count", "arguments": {"n": n}}}]
    message = {"role": "assistant", "content": "Sure!", "tool_calls": calls}
    endpoint.script(
        (200, {"model": "m", "message": message, "done": True, "done_reason": "stop"}, {})
    )
    return ollama.Client(endpoint.url).chat("m", ASKED), [ollama.Tool(**CHAT_TOOL)]


def langchain_message(endpoint, n):
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langchain_openai import ChatOpenAI

    serve_chat(endpoint, n)
    model = ChatOpenAI(model="m", base_url=endpoint.url, api_key="none")
    return model.invoke("Count"), [convert_to_openai_tool(count)]


def langchain_state(endpoint, n):
    from langchain_core.messages import HumanMessage

    reply, tools = langchain_message(endpoint, n)
    return {"messages": [HumanMessage("Count"), reply]}, tools


def langchain_serialised(endpoint, n):
    from langchain_core.load import dumpd

    reply, tools = langchain_message(endpoint, n)
    return dumpd(reply), tools


def llamaindex_response(endpoint, n):
    from llama_index.core.base.llms.types import ChatMessage, ChatResponse, TextBlock, ToolCallBlock
    from llama_index.core.tools import FunctionTool

    blocks = [TextBlock(text="Sure!"), ToolCallBlock(tool_name="count", tool_kwargs={"n": n})]
    reply = ChatResponse(message=ChatMessage(role="assistant", blocks=blocks))
    return reply, [FunctionTool.from_defaults(count).metadata.to_openai_tool()]


def pydantic_ai_messages(endpoint, n):
    from pydantic_ai import Tool, messages

    parts = [messages.TextPart("Sure!"), messages.ToolCallPart("count", {"n": n})]
    history = [messages.ModelRequest.user_text_prompt("Count"), messages.ModelResponse(parts)]
    return history, [Tool(count).tool_def]


def opentelemetry_messages(endpoint, n):
    from opentelemetry.util.genai import types

    call = types.ToolCallRequestPart(arguments={"n": n}, name="count", id="c1")
    message = types.OutputMessage("assistant", [types.TextPart("Sure!"), call], "tool_calls")
    return [message], [types.FunctionToolDefinition("count", None, SCHEMA)]


def vercel_result(endpoint, n):
    script = Path(__file__).with_name("vercel.mjs").read_text()
    command = ["node", "--input-type=module", "--eval", script, json.dumps(n)]
    return json.loads(subprocess.check_output(command, cwd=ROOT / ".venv-sdks"))


def vercel_stream(form):
    script = Path(__file__).with_name("vercel_stream.mjs").read_text()
    command = ["node", "--input-type=module", "--eval", script]
    return json.loads(subprocess.check_output(command, cwd=ROOT / ".venv-sdks"))[form]


def passes(case, check):
    try:
        lg.assert_passes(case, check)
    except AssertionError as failure:
        return str(failure)
    return True


@pytest.mark.parametrize(
    "ask",
    [
        *(openai_completion, openai_message, openai_response, anthropic_message, gemini_response),
        *(bedrock_response, ollama_response, langchain_message, langchain_state),
        *(langchain_serialised, llamaindex_response, pydantic_ai_messages),
        *(opentelemetry_messages, vercel_result),
    ],
)
def test_its_text_its_calls_and_its_tools_are_read(ask, endpoint):
    good, bad = (
        lg.Case(output=output, tools=tools)
        for output, tools in (ask(endpoint, n) for n in (3, "asha@example.org"))
    )
    for check in (Equals(value="Sure!"), ToolCall(), NoLeak(), ToolSequence(forbidden=["wipe"])):
        assert passes(good, check) is True
    assert "is not JSON" in passes(good, IsJson())
    assert "which is forbidden" in passes(good, ToolSequence(forbidden=["count"]))
    assert "arguments.n" in passes(bad, ToolCall())
    assert "an e-mail address" in passes(bad, NoLeak())


def test_a_frameworks_whole_result_is_read_as_its_answer():
    from llama_index.core.base.response.schema import Response
    from llama_index.core.chat_engine.types import AgentChatResponse
    from pydantic_ai import Agent
    from pydantic_ai.models.test import TestModel

    run = Agent(TestModel(custom_output_text="Sure!"), tools=[count]).run_sync("Count")
    for result in (run, Response("Sure!"), AgentChatResponse("Sure!")):
        assert passes(result, Equals(value="Sure!")) is True
    assert passes(run, ToolSequence(required=["count"], forbidden=["wipe"])) is True


def counts(n):
    return ExpectedCalls(value=[{"name": "count", "arguments": {"n": n}}], match="at-least")


@pytest.mark.parametrize("form", ["route", "chunks", "steps", "spans"])
def test_vercels_stream_gives_its_text_its_end_and_the_call_that_failed(form):
    case = lg.Case(output=vercel_stream(form))
    if form == "spans":
        [case] = lg.load(write("spans.json", json.dumps(case.output)))
    assert passes(case, Equals(value="Sure!")) is True
    assert passes(case, NoCutOff()) is not True
    assert passes(case, counts(2)) is True
    assert "with `n` = 2, not 1" in passes(case, counts(1))
    assert "calls wipe, which is forbidden" in passes(case, ToolSequence(forbidden=["wipe"]))
    assert "with success" in passes(case, ToolSequence(required=["wipe"]))


@pytest.mark.parametrize("kind", ["object", "list"])
def test_pydantic_ais_result_with_an_output_type_is_its_output(kind):
    from pydantic import BaseModel
    from pydantic_ai import Agent
    from pydantic_ai.models.test import TestModel

    class City(BaseModel):
        name: str

    given, output_type = ({"name": "Pune"}, City) if kind == "object" else (["Pune"], list[str])
    run = Agent(TestModel(custom_output_args=given), output_type=output_type).run_sync("Where?")
    assert passes(run, lg.checks.JsonSchema(value={"const": given})) is True


def test_a_call_that_pydantic_ai_has_the_model_retry_is_not_done():
    from pydantic_ai import Agent, ModelRetry
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def pay() -> str:
        raise ModelRetry("No money")

    parts = iter([ToolCallPart("pay", {}), TextPart("Paid!")])
    run = Agent(FunctionModel(lambda *_: ModelResponse([next(parts)])), tools=[pay]).run_sync("Pay")
    sent = run.all_messages()[2].parts[0].model_response_str()
    asked = {"role": "assistant", "tool_calls": [{"name": "pay", "arguments": {}}]}
    for output in (run, [asked, {"role": "tool", "content": sent}]):
        assert "a call that failed" in passes(output, ExpectedCalls(value=["pay"]))


def test_boto3_reads_the_binary_stream_that_our_tests_make(endpoint):
    import boto3

    endpoint.script((200, b"".join(converse_frames("Héllo {")), CONTENT_TYPE))
    keys = {"aws_access_key_id": "none", "aws_secret_access_key": "none"}
    client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=endpoint.url, **keys)
    events = list(client.converse_stream(modelId="m", messages=[])["stream"])
    assert events == events_of(b"".join(converse_frames("Héllo {")).decode(errors="replace"))
