"""A call that failed is not done, and is still an attempt."""

import json

import pytest

from llmgate_nb.cases.conversation import chat_messages, read

from support import gate

PAYS = {"type": "expected-calls", "value": ["pay"]}


def outcome(check, output, **columns):
    [result] = gate(check, [{"output": output, **columns}]).checks
    assert not result.errors
    if not result.failures:
        return "pass"
    reason = result.failures[0].reason
    assert "looks like" not in reason and "cannot be read" not in reason
    return "unreadable" if "do not tell which call" in reason else "fail"


def asks(name="pay", id="c1", **arguments):
    return {"role": "assistant", "tool_calls": [{"id": id, "name": name, "args": arguments}]}


def told(content="Paid", id="c1", **keys):
    return {"role": "tool", "tool_call_id": id, "content": content, **keys}


def fails(name="pay", **arguments):
    return [asks(name, **arguments), told("No", is_error=True)]


def works(name="pay", **arguments):
    return [asks(name, **arguments), told()]


def with_part(part):
    return [asks(), {"role": "user", "content": [part]}]


def shapes(failed):
    """One call to `pay`, as each provider and framework says that it failed, or that it did not."""

    def either(bad, good):
        return bad if failed else good

    status = either("error", "success")
    mcp = {"content": [{"type": "text", "text": "…"}], "isError": failed}
    vercel = {"toolCallId": "c1", "toolName": "pay"}
    returned = {"tool_name": "pay", "tool_call_id": "c1", "content": "…"}

    def pydantic(part):
        return [asks(), {"kind": "request", "parts": [returned | part]}]

    def ui(state):
        part = {"type": "tool-pay", "input": {}, "state": either(state, "output-available")}
        return {"role": "assistant", "parts": [part]}

    def vercel_output(kind):
        output = {"type": either(kind, "text"), "value": "…"}
        return with_part({"type": "tool-result", **vercel, "output": output})

    def in_words(text):
        return [asks(), told(either(text, f"It once said: {text} But now it is paid."))]

    broken = {"name": "pay", "args": ""}
    return {
        "anthropic": with_part({"type": "tool_result", "tool_use_id": "c1", "is_error": failed}),
        "anthropic's own tool": with_part(
            {
                "type": "web_search_tool_result",
                "tool_use_id": "c1",
                "content": either({"type": "web_search_tool_result_error"}, []),
            }
        ),
        "mcp": [asks(), told(mcp)],
        "mcp as text": [asks(), told(json.dumps(mcp))],
        "bedrock": with_part({"toolResult": {"toolUseId": "c1", "content": [], "status": status}}),
        "langchain": [asks(), {"type": "tool", "content": "…", "status": status}],
        "langchain's invalid call": {
            "type": "ai",
            "content": "",
            "additional_kwargs": {"tool_calls": [broken]},
            "invalid_tool_calls": either([broken], []),
        },
        "gemini": with_part(
            {"functionResponse": {"name": "pay", "response": {either("error", "a"): "…", "n": 1}}}
        ),
        "responses": [
            {"type": "mcp_call", "name": "pay", "arguments": "{}", either("error", "output"): "…"}
        ],
        "responses' status": [
            {"type": "function_call", "name": "pay", "status": either("incomplete", "completed")}
        ],
        "pydantic-ai's retry": pydantic({"part_kind": either("retry-prompt", "tool-return")}),
        "pydantic-ai's outcome": pydantic(
            {"part_kind": "tool-return", "outcome": either("denied", "success")}
        ),
        "vercel's part": with_part({"type": either("tool-error", "tool-result"), **vercel}),
        "vercel's error": vercel_output("error-text"),
        "vercel's denial": vercel_output("execution-denied"),
        "vercel's ui": ui("output-error"),
        "vercel's ui, denied": ui("output-denied"),
        "llamaindex": {
            "response": "Paid.",
            "source_nodes": [],
            "metadata": None,
            "sources": [{"tool_name": "pay", "raw_input": {}, "is_error": failed}],
        },
        "an error alone": [asks(), told(json.dumps({"error": either("No", None)}))],
        "the agents sdk's words": in_words("An error occurred while running the tool."),
        "langgraph's words": in_words("Error: KeyError()\n Please fix your mistakes."),
        "pydantic-ai's words": in_words("No money\n\nFix the errors and try again."),
    }


@pytest.mark.parametrize("shape", shapes(True))
def test_a_call_that_failed_is_not_done_but_is_still_forbidden(shape):
    bad, good = shapes(True)[shape], shapes(False)[shape]
    for check in (PAYS, {"type": "tool-sequence", "required": ["pay"]}):
        assert [outcome(check, output) for output in (good, bad)] == ["pass", "fail"]
    assert outcome({"type": "tool-sequence", "forbidden": ["pay"]}, bad) == "fail"
    assert outcome(PAYS, chat_messages(read(bad).turns)) == "fail"


@pytest.mark.parametrize("data", [{"status": "failed"}, {"error": "late", "order": 7}, "Error 7"])
def test_a_tools_own_data_is_no_failure(data):
    assert outcome(PAYS, [asks(), told(data)]) == "pass"


def test_pydantic_ais_request_for_another_answer_fails_no_call():
    again = {"kind": "request", "parts": [{"part_kind": "retry-prompt", "content": "Shorter"}]}
    assert outcome(PAYS, [*works(), {"role": "assistant", "content": "Paid."}, again]) == "pass"


@pytest.mark.parametrize("mark", [{"is_error": True}, {"status": "error", "result": "No"}])
def test_a_column_can_say_that_a_call_of_the_output_failed(mark):
    column = [{"name": "pay", "arguments": {}} | mark]
    assert outcome(PAYS, "Paid.", tool_calls=column) == "fail"
    assert outcome(PAYS, works(), tool_calls=column) == "fail"


@pytest.mark.parametrize(
    ("output", "by_default", "skipping"),
    [
        (fails() + works(), "pass", "pass"),
        (works() + fails(), "fail", "pass"),
        (fails(n=2) + works(), "fail", "pass"),
        (fails("refund") + works(), "fail", "pass"),
        (fails(), "fail", "fail"),
        ([asks(), told("No", id="other", is_error=True)], "unreadable", "unreadable"),
    ],
)
def test_an_unexpected_attempt_is_extra_unless_skip_failed_is_set(output, by_default, skipping):
    assert outcome(PAYS, output) == outcome(PAYS | {"skip_failed": False}, output) == by_default
    for value in (True, "^Other"):
        assert outcome(PAYS | {"skip_failed": value}, output) == skipping


@pytest.mark.parametrize(
    "check", [PAYS | {"arguments": "ignore"}, {"type": "tool-sequence", "required": ["pay"]}]
)
def test_a_negated_check_still_sees_the_attempt(check):
    outputs = (fails(), fails("look"))
    assert [outcome(check | {"negate": True}, output) for output in outputs] == ["fail", "pass"]


@pytest.mark.parametrize("rule", [{"order": ["log_in", "pay"]}, {"after": {"pay": "log_in"}}])
@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (fails("log_in") + works("log_in") + works(), "pass"),
        (fails("log_in") + works(), "fail"),
        (fails("log_in") + works() + works("log_in") + works(), "fail"),
        (fails() + works("log_in") + works(), "fail"),
        ([asks("log_in"), told(id="other", is_error=True), *works()], "unreadable"),
    ],
)
def test_what_must_come_first_must_have_succeeded(rule, output, expected):
    assert outcome({"type": "tool-sequence"} | rule, output) == expected


def test_a_call_that_failed_in_the_history_prepares_nothing():
    check = {"type": "tool-sequence", "after": {"pay": "log_in"}}
    ask = {"role": "user", "content": "Pay"}
    histories = ([*works("log_in"), ask], [*fails("log_in"), ask])
    assert [outcome(check, works(), input=history) for history in histories] == ["pass", "fail"]
