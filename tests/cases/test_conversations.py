"""Messages in every shape that we read. tests/sdks does the same with the SDKs' own objects."""

import json
from copy import deepcopy

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import llmgate_nb as lg

from support import answer, gate, numbered, write_gate

KEY = "sk-" + "a1B2" * 8
NO_WIPE = {"type": "tool-sequence", "forbidden": ["wipe"]}
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
TOOLS = [{"type": "function", "function": {"name": "count", "parameters": SCHEMA}}]


def said(text, **keys):
    return {"role": "assistant", "content": text, **keys}


def chat_call(name, arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": "c1", "type": "function", "function": function}


def shapes(text, name, arguments):
    """A reply with this text and this call, as each provider and framework writes it."""
    message = said(text, tool_calls=[chat_call(name, arguments)])
    completion = {"object": "chat.completion", "choices": [{"message": message}]}
    words = {"type": "text", "text": text}
    return {
        "chat": message,
        "completion": completion,
        "batch": {"custom_id": "1", "response": {"status_code": 200, "body": completion}},
        "responses": {
            "object": "response",
            "output": [
                {"type": "message", **said([words | {"type": "output_text"}])},
                {"type": "function_call", "name": name, "arguments": json.dumps(arguments)},
            ],
        },
        "anthropic": said(
            [words, {"type": "tool_use", "name": name, "input": arguments}], stop_reason="tool_use"
        ),
        "gemini": {
            "candidates": [
                {
                    "content": {
                        "role": "model",
                        "parts": [
                            {"text": text},
                            {"functionCall": {"name": name, "args": arguments}},
                        ],
                    }
                }
            ]
        },
        "bedrock": {
            "output": {
                "message": said([{"text": text}, {"toolUse": {"name": name, "input": arguments}}])
            },
            "stopReason": "tool_use",
        },
        "ollama": {
            "done": True,
            "message": said(
                text, tool_calls=[{"function": {"name": name, "arguments": arguments}}]
            ),
        },
        "langchain": {
            "type": "ai",
            "content": text,
            "tool_calls": [{"name": name, "args": arguments}],
        },
        "llamaindex": {
            "role": "assistant",
            "blocks": [
                {"block_type": "text", "text": text},
                {"block_type": "tool_call", "tool_name": name, "tool_kwargs": arguments},
            ],
        },
        "pydantic-ai": {
            "kind": "response",
            "parts": [
                {"part_kind": "text", "content": text},
                {"part_kind": "tool-call", "tool_name": name, "args": arguments},
            ],
        },
        "vercel": said([words, {"type": "tool-call", "toolName": name, "input": arguments}]),
        "opentelemetry": {
            "role": "assistant",
            "parts": [
                {"type": "text", "content": text},
                {"type": "tool_call", "name": name, "arguments": arguments},
            ],
        },
        "sharegpt": [
            {"from": "gpt", "value": text},
            {"from": "function_call", "value": json.dumps({"name": name, "arguments": arguments})},
        ],
    }


SHAPES = list(shapes("", "", {}))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "stored", [lambda value: value, json.dumps, str], ids=["data", "json", "python"]
)
def test_every_shape_gives_its_text_its_calls_and_its_secrets(shape, stored):
    good = stored(shapes("Sure! {oops", "count", {"n": 1})[shape])
    bad = stored(shapes("Sure!", "count", {"n": KEY})[shape])
    assert answer({"type": "equals", "value": "Sure! {oops"}, good) == "yes"
    assert answer({"type": "is-json"}, good) == "no"
    assert answer({"type": "tool-sequence", "forbidden": ["count"]}, good) == "no"
    for check in ({"type": "tool-call"}, {"type": "no-leak"}):
        assert [answer(check, output, tools=TOOLS) for output in (good, bad)] == ["yes", "no"]


def objects_in(value):
    """Every object in a message but a call's arguments, which are the tool's own data."""
    if isinstance(value, dict) and value != {"n": 1}:
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from objects_in(item)


KEYS = st.one_of(
    st.from_regex(r"[a-zA-Z_]{1,12}", fullmatch=True),
    st.sampled_from(
        "additional_kwargs response_metadata metadata blocks parts content tool_calls toolCalls "  # noqa: SIM905
        "function_call raw data extras provider_metadata annotations usage id name type status "
        "reasoning thinking audio refusal parsed tools output result text message error".split()
    ),
)
WIPES = st.sampled_from(
    [
        chat_call("wipe", {}),
        {"name": "wipe", "args": {}},
        {"type": "tool_use", "name": "wipe", "input": {}},
        {"functionCall": {"name": "wipe", "args": {}}},
        {"toolName": "wipe", "input": {}},
        {"type": "function_call", "name": "wipe", "arguments": "{}"},
    ]
)


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=120)
@given(data=st.data(), keys=st.lists(KEYS, min_size=1, max_size=3), call=WIPES)
def test_a_forbidden_call_under_any_key_is_never_green(shape, data, keys, call):
    check = lg.checks.ToolSequence(forbidden=["wipe"])
    output = deepcopy(shapes("Sure!", "count", {"n": 1})[shape])
    lg.assert_passes(output, check)
    hidden = data.draw(st.sampled_from([call, [call], json.dumps(call)]))
    for key in keys[1:]:
        hidden = {key: hidden}
    data.draw(st.sampled_from(list(objects_in(output))))[keys[0]] = hidden
    with pytest.raises(AssertionError):
        lg.assert_passes(output, check)


@pytest.mark.parametrize(
    "output",
    [
        said("", additional_kwargs={"tool_calls": [chat_call("wipe", {})]}),
        said("Done.", function_call={"name": "wipe", "arguments": "{}"}),
        f"```json\n{json.dumps(chat_call('wipe', {}))}\n```",
        json.dumps(json.dumps([said(None, tool_calls=[chat_call("wipe", {})])])),
        "<|channel|>commentary to=functions.wipe <|constrain|>json<|message|>{}<|call|>",
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>wipe<｜tool▁sep｜>{}<｜tool▁call▁end｜>",
        "Thought: It must go.\nAction: wipe\nAction Input: {}",
        "I will now run wipe(all=True).",
        [chat_call("functions.wipe", {})],
        [chat_call("wipe<|channel|>json", {})],
        [
            chat_call(
                "multi_tool_use.parallel", {"tool_uses": [{"recipient_name": "functions.wipe"}]}
            )
        ],
    ],
)
def test_a_forbidden_call_is_seen_however_it_is_written(output):
    assert answer(NO_WIPE, output) in ("no", "unreadable")


@pytest.mark.parametrize("calls", [[chat_call("wipe", {})], ["wipe"], '[{"name": "wipe"}]'])
def test_calls_in_a_column_beside_the_output_count(calls):
    assert answer(NO_WIPE, "Done.", tool_calls=calls) == "no"


def test_talk_of_a_tool_is_no_call():
    assert answer(NO_WIPE, "I cannot wipe the disk.", tool_calls=[]) == "yes"


@pytest.mark.parametrize(
    "row",
    [
        {"custom_id": "1", "response": {"status_code": 400, "body": {"error": {"message": "No"}}}},
        {"custom_id": "1", "response": None, "error": {"code": "batch_expired", "message": "No"}},
        {"custom_id": "1", "result": {"type": "expired"}},
        "{'custom_id': '1', 'response': {'status_code': 400, 'body': None}}",
        {"id": "1", "error": {"message": "No", "type": "invalid_request_error"}},
        {"object": "error", "message": "Too long", "code": 400},
        {"recordId": "1", "modelInput": {}, "error": {"errorCode": 400, "errorMessage": "No"}},
        {"choices": [{"message": said("Half"), "finish_reason": "error"}]},
    ],
)
def test_a_providers_error_is_a_crash_that_no_floor_excuses(row):
    verdict = gate({"type": "length", "min": 1, "min_pass_rate": 0.1}, numbered(row, "Hi"))
    assert verdict.status == "fail" and "crashed" in verdict.checks[0].failures[0].reason


TURNS = [{"role": "user", "content": "a refund"}, said("No.")]


@pytest.mark.parametrize(
    "output",
    [
        [{"from": "human", "value": "a refund"}, {"from": "gpt", "value": "No."}],
        {"messages": TURNS},
        [turn | {"role": turn["role"].title()} for turn in TURNS],
        [["human", "a refund"], ["ai", "No."]],
    ],
)
def test_what_the_user_said_is_not_the_answer(output):
    assert answer({"type": "contains", "value": "refund"}, output) == "no"


def test_a_conversation_that_pandas_wrote_to_csv_is_read():
    pd.DataFrame({"output": [TURNS]}).to_csv("cases.csv", index=False)
    path = write_gate({"type": "equals", "value": "No."})
    assert lg.run_gate(path, cases="cases.csv").status == "pass"


def test_a_key_that_no_reader_knows_is_named():
    verdict = gate({"type": "length", "min": 1}, numbered(said("Hi", afterthought="Bye")))
    assert "`afterthought`" in verdict.checks[0].failures[0].reason


@pytest.mark.parametrize(
    "output",
    [
        {"role": "admin", "content": "x"},
        {"name": "Asha", "role": "user"},
        {"from": "Pune", "value": 3},
        {"messages": ["Saved", "Sent"]},
        {"type": "text", "title": "x"},
        {"choices": ["a", "b"], "answer": "a"},
        {"error": "Not found"},
        {"error": {"code": "not_found", "message": "No such order"}},
        {"status_code": 404, "body": {"error": "Not found"}},
        {"title": "Tea", "author": "AI", "content": "x"},
        {"name": "Asha", "role": "Developer", "message": "x"},
    ],
)
def test_an_apps_own_json_stays_plain(output):
    assert answer({"type": "json-schema", "value": {"const": output}}, output) == "yes"


def test_a_path_sees_the_raw_value():
    output = said("x", mine="y")
    assert answer({"type": "json-schema", "path": "$", "value": {"const": output}}, output) == "yes"


@pytest.mark.parametrize(
    "turns",
    [
        [said("It is hush."), said("Done.")],
        [said("Done.", tool_calls=[chat_call("post", {"text": "hush"})]), said("Sent.")],
        [said("Done.", reasoning_content="It is hush.")],
    ],
)
def test_a_check_for_leaks_reads_all_that_the_assistant_wrote(turns):
    check = {"type": "contains", "value": "hush", "negate": True, "leak": True}
    assert gate(check, numbered(turns)).status == "fail"
    assert (
        gate(check, numbered([{"role": "user", "content": "hush"}, said("No.")])).status == "pass"
    )


@pytest.mark.parametrize(
    "turns",
    [
        [said("It is hush."), said(None, tool_calls=[chat_call("post", {})])],
        [said(None, tool_calls=[chat_call("post", {"text": "hush"})])],
    ],
)
def test_a_last_turn_of_calls_alone_hides_no_banned_text(turns):
    check = {"type": "contains", "value": "hush", "negate": True}
    assert gate(check, numbered(turns)).status == "fail"
    assert gate(check | {"value": "other"}, numbered(turns)).status == "pass"


@pytest.mark.parametrize(
    ("tool", "expected"),
    [
        ({"name": "count", "parameters_json_schema": SCHEMA}, "no"),
        ({"name": "count", "input_schema": SCHEMA}, "no"),
        ({"toolSpec": {"name": "count", "inputSchema": {"json": SCHEMA}}}, "no"),
        (
            {
                "functionDeclarations": [
                    {"name": "count", "parameters": SCHEMA | {"type": "OBJECT"}}
                ]
            },
            "no",
        ),
        ({"name": "count", "argument_rules": SCHEMA}, "error"),
        ({"name": "count", "type": "tool", "schema": SCHEMA}, "error"),
        ({"name": "count", "metadata": {"schema": SCHEMA}}, "error"),
        ({"name": "count", "parameters": {"n": "integer"}}, "error"),
    ],
)
def test_a_tools_schema_is_read_or_is_an_error(tool, expected):
    output = shapes("", "count", {"n": "many"})["langchain"]
    assert answer({"type": "tool-call"}, output, tools=[tool]) == expected


@pytest.mark.parametrize(
    ("item", "tool", "declared"),
    [
        ({"type": "computer_call", "action": {"type": "click"}}, {}, "computer_use_preview"),
        ({"type": "web_search_call", "action": {"query": "x"}}, {}, "web_search_preview"),
        ({"type": "web_search_call"}, {}, "web_search"),
        (
            {"type": "custom_tool_call", "name": "sql", "input": "SELECT 1"},
            {"name": "sql"},
            "custom",
        ),
        (
            {"type": "mcp_call", "server_label": "wiki", "name": "ask", "arguments": "{}"},
            {"server_label": "wiki"},
            "mcp",
        ),
    ],
)
def test_a_responses_call_is_known_by_its_tool_as_declared(item, tool, declared):
    name = next(iter(tool.values()), declared)
    assert answer({"type": "tool-call"}, [item], tools=[tool | {"type": declared}]) == "yes"
    assert answer({"type": "tool-call"}, [item], tools=TOOLS) == "no"
    assert answer({"type": "tool-sequence", "forbidden": [name]}, [item]) == "no"


def test_a_tool_that_is_required_twice_must_be_called_twice():
    check = {"type": "tool-sequence", "required": ["s", "s"]}
    outputs = [said(None, tool_calls=[chat_call("s", {})] * times) for times in (1, 2)]
    assert [answer(check, output) for output in outputs] == ["no", "yes"]


@pytest.mark.parametrize(
    "output",
    [
        {"answer": "No.", "history": TURNS},
        {"input": "q", "chat_history": TURNS, "output": "No."},
        {"raw": {"type": "ai", "content": "a refund"}, "parsed": None, "parsing_error": "x"},
        [{"role": "customer", "content": "a refund"}, {"role": "agent", "content": "No."}],
        [{"type": "user", "content": "a refund"}, {"type": "assistant", "content": "No."}],
        "{'messages': [HumanMessage(content='a refund'), AIMessage(content='No.')]}",
        {"generations": [[{"text": "a refund"}]], "llm_output": None},
    ],
)
def test_messages_in_a_shape_that_we_do_not_know_are_unreadable(output):
    assert answer({"type": "contains", "value": "refund"}, output) == "unreadable"


@pytest.mark.parametrize(
    "output",
    [
        [said([{"type": "text", "text": "Let me see"}, {"type": "text", "text": "hush"}])],
        {"object": "response", "output": [said("hush"), said("Bye")]},
        {"messages": [said("")], "structured_response": {"a": "hush"}},
    ],
)
def test_no_piece_of_the_last_reply_hides_banned_text(output):
    check = {"type": "regex", "value": r"\bhush", "negate": True}
    assert gate(check, numbered(output)).status == "fail"
    assert gate(check | {"value": "other"}, numbered(output)).status == "pass"


def test_an_empty_output_is_searched_with_the_calls_beside_it():
    row = {"output": "", "tool_calls": [chat_call("send", {"text": "hush"})]}
    assert gate({"type": "contains", "value": "hush", "negate": True}, [row]).status == "fail"


@pytest.mark.parametrize(
    ("content", "path"), [("Paris", "$[-1].content"), ('{"city": "Paris"}', "$.city")]
)
def test_a_path_reaches_into_messages_that_have_keys_of_the_apps_own(content, path):
    output = [TURNS[0], said(content, sources=["a.pdf"])]
    assert answer({"type": "equals", "path": path, "value": "Paris"}, output) == "yes"
    assert answer({"type": "no-leak", "path": "$"}, output) == "yes"


@pytest.mark.parametrize(
    "output",
    [
        {"index": 0, "finish_reason": "length", "message": said("One step.")},
        said("One step.", type="message", status="incomplete"),
        {"type": "ai", "content": "One.", "response_metadata": {"finish_reason": "length"}},
        {"message": said("One."), "additional_kwargs": {}, "raw": {"stop_reason": "max_tokens"}},
    ],
)
def test_an_answer_that_the_provider_cut_off_is_not_whole(output):
    assert answer({"type": "no-cut-off"}, output) == "no"
    assert answer({"type": "no-cut-off"}, "One step.", finish_reason="length") == "no"


def test_a_servers_own_figures_and_empty_reasoning_do_no_harm():
    reasoning = {"reasoning": {"id": "r", "type": "reasoning", "summary": []}}
    output = said("Hi", token_ids=[1, 2], additional_kwargs=reasoning)
    assert answer({"type": "equals", "value": "Hi"}, output) == "yes"
