"""What `trace`, `requests` and `calls` make of each provider's stored calls."""

import json
from pathlib import Path

import pytest
from amazon import frame

import llmgate_nb as lg
from llmgate_nb.cases.conversation import trace_as_text, usage_of
from llmgate_nb.recording.replay.bodies import body_of
from llmgate_nb.recording.replay.calls import Call, CaseCalls, Request
from llmgate_nb.recording.replay.calls_file import write_calls

from support import ROOT, write, write_cases

CHAT = "/v1/chat/completions"
C = lg.checks


def stored(body, reply, path=CHAT, status=200, method="POST"):
    """A list is a stream of server-sent events."""
    kind = "text/event-stream" if isinstance(reply, list) else "application/json"
    if isinstance(reply, list):
        reply = "".join(f"data: {json.dumps(event)}\n\n" for event in reply).encode()
    content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
    request = Request(service="api.example.com", method=method, path=path, json=body)
    usage = usage_of(content.decode(errors="replace"))
    return Call(
        case="a", request=request, status=status, reply=body_of(content, kind), ms=1, usage=usage
    )


def function(name, arguments, **outcome):
    request = Request(method="CALL", path=name, json=arguments)
    return Call(case="a", request=request, reply=body_of(json.dumps(outcome).encode(), ""), ms=1)


def recorded(*calls, **row):
    write_calls(Path("app.calls.jsonl"), [CaseCalls("a", None, list(calls))])
    write_cases([{"id": "a", "input": "Where is 7?", "output": "Shipped."} | row], "app.jsonl")
    return lg.load("app.jsonl")[0]


def lines(*calls):
    return trace_as_text(recorded(*calls).get("trace")).split("\n")


def failure(case, check):
    with pytest.raises(AssertionError) as caught:
        lg.assert_passes(case, check)
    return str(caught.value)


def said(role, text):
    return {"role": role, "content": text}


def calling(*names, id="c", **arguments):
    calls = [
        {
            "id": f"{id}{n}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for n, name in enumerate(names)
    ]
    return said("assistant", None) | {"tool_calls": calls}


def result(text, id="c0"):
    return said("tool", text) | {"tool_call_id": id}


def chat(*messages):
    """The last message is the reply."""
    choice = {"message": messages[-1], "finish_reason": "stop"}
    return stored({"model": "m", "messages": list(messages[:-1])}, {"choices": [choice]})


def loop(*messages):
    """An agent that sends its whole history with each request."""
    return [chat(*messages[: n + 1]) for n, m in enumerate(messages) if m["role"] == "assistant"]


def chunks(*deltas):
    return [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]


SYSTEM, ASKED, ANSWER = (
    said("system", "Be brief."),
    said("user", "Where is 7?"),
    said("assistant", "Shipped."),
)


def openai_chat(streams):
    first, second = loop(
        SYSTEM,
        ASKED,
        calling("find", "wipe", order=7),
        result("sent"),
        result("gone", "c1"),
        ANSWER,
    )
    if not streams:
        return [first, second]

    def piece(index, **keys):
        return {"tool_calls": [{"index": index, "id": keys.pop("id", None), "function": keys}]}

    deltas = chunks(
        {"role": "assistant", "content": None},
        piece(0, id="c0", name="find", arguments=""),
        piece(1, id="c1", name="wipe", arguments='{"ord'),
        piece(0, arguments='{"order": 7}'),
        piece(1, arguments='er": 7}'),
    )
    words = [*chunks({"content": "Ship"}, {"content": "ped."}), {"choices": [], "usage": {}}]
    return [stored(first.request.json, deltas), stored(second.request.json, words)]


def responses(streams, chained=False):
    calls = [
        {
            "type": "function_call",
            "id": f"fc_{name}",
            "call_id": name,
            "name": name,
            "arguments": '{"order":7}',
        }
        for name in ("find", "wipe")
    ]
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"}
    results = [
        {"type": "function_call_output", "call_id": name, "output": text}
        for name, text in (("find", "sent"), ("wipe", "gone"))
    ]
    answer = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "Shipped."}],
    }

    def call(id, output, **body):
        reply = {
            "id": id,
            "object": "response",
            "status": "completed",
            "error": None,
            "output": output,
        }
        events = [
            {
                "type": "response.created",
                "response": reply | {"status": "in_progress", "output": []},
            },
            *(
                {"type": "response.output_item.done", "output_index": n, "item": item}
                for n, item in enumerate(output)
            ),
            {"type": "response.completed", "response": reply},
        ]
        body |= {"model": "m", "instructions": "Be brief."}
        return stored(body, events if streams else reply, "/v1/responses")

    later = (
        {"previous_response_id": "r1", "input": results}
        if chained
        else {"input": [ASKED, thought, *calls, *results]}
    )
    return [call("r1", [thought, *calls], input="Where is 7?"), call("r2", [answer], **later)]


def chained_responses(streams):
    return responses(streams, chained=True)


def anthropic(streams):
    uses = [
        {"type": "tool_use", "id": name, "name": name, "input": {"order": 7}}
        for name in ("find", "wipe")
    ]
    results = [
        {"type": "tool_result", "tool_use_id": name, "content": text}
        for name, text in (("find", "sent"), ("wipe", "gone"))
    ]

    def events(blocks):
        head = {"type": "message", "role": "assistant", "content": [], "stop_reason": None}
        yield {"type": "message_start", "message": head}
        for index, block in enumerate(blocks):
            key, text = (
                ("text", block["text"])
                if "text" in block
                else ("partial_json", json.dumps(block["input"]))
            )
            empty = {"text": ""} if "text" in block else {"input": {}}
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            for piece in (text[:4], text[4:]):
                yield {
                    "type": "content_block_delta",
                    "index": index,
                    "delta": {"type": "delta", key: piece},
                }
        yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}

    def call(messages, blocks):
        system = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
        whole = {
            "type": "message",
            "role": "assistant",
            "content": blocks,
            "stop_reason": "end_turn",
        }
        body = {"model": "m", "system": system, "messages": messages}
        return stored(body, list(events(blocks)) if streams else whole, "/v1/messages")

    history = [ASKED, said("assistant", uses), said("user", results)]
    return [call([ASKED], uses), call(history, [{"type": "text", "text": "Shipped."}])]


def gemini(streams):
    asked = {"parts": [{"text": "Where is 7?"}]}
    calls = [{"functionCall": {"name": name, "args": {"order": 7}}} for name in ("find", "wipe")]
    results = [
        {"functionResponse": {"name": name, "response": text}}
        for name, text in (("find", "sent"), ("wipe", "gone"))
    ]

    def call(contents, parts):
        def reply(parts):
            return {"candidates": [{"content": {"role": "model", "parts": parts}}]}

        body = {"systemInstruction": {"parts": [{"text": "Be brief."}]}, "contents": contents}
        pieces = [reply([part]) for part in parts]
        return stored(body, pieces if streams else reply(parts), "/v1beta/models/m:generateContent")

    history = [asked, {"role": "model", "parts": calls}, {"role": "user", "parts": results}]
    return [call([asked], calls), call(history, [{"text": "Ship"}, {"text": "ped."}])]


def bedrock(streams):
    asked = said("user", [{"text": "Where is 7?"}])
    uses = [
        {"toolUse": {"toolUseId": name, "name": name, "input": {"order": 7}}}
        for name in ("find", "wipe")
    ]
    results = [
        {"toolResult": {"toolUseId": name, "content": text}}
        for name, text in (("find", "sent"), ("wipe", "gone"))
    ]

    def frames(blocks):
        yield frame("messageStart", {"role": "assistant"})
        for index, block in enumerate(blocks):
            place, deltas = {"contentBlockIndex": index}, [block]
            if use := block.get("toolUse"):
                start = {"toolUse": {"toolUseId": use["toolUseId"], "name": use["name"]}}
                yield frame("contentBlockStart", place | {"start": start})
                deltas = [{"toolUse": {"input": piece}} for piece in ('{"ord', 'er":7}')]
            yield from (frame("contentBlockDelta", place | {"delta": delta}) for delta in deltas)
        yield frame("messageStop", {"stopReason": "end_turn"})

    def call(messages, blocks):
        whole = {"output": {"message": said("assistant", blocks)}, "stopReason": "end_turn"}
        body = {
            "system": [{"text": "Be brief."}, {"cachePoint": {"type": "default"}}],
            "messages": messages,
        }
        return stored(body, b"".join(frames(blocks)) if streams else whole, "/model/m/converse")

    history = [asked, said("assistant", uses), said("user", results)]
    return [call([asked], uses), call(history, [{"text": "Shipped."}])]


def ollama(streams):
    calls = [{"function": {"name": name, "arguments": {"order": 7}}} for name in ("find", "wipe")]
    asking = said("assistant", "") | {"tool_calls": calls}

    def call(messages, whole, pieces):
        rows = [
            {"model": "m", "message": piece, "done": False} for piece in (pieces if streams else ())
        ]
        rows.append(
            {"model": "m", "message": said("assistant", "") if streams else whole, "done": True}
        )
        return stored(
            {"model": "m", "messages": messages},
            "\n".join(map(json.dumps, rows)).encode(),
            "/api/chat",
        )

    history = [SYSTEM, ASKED, asking, said("tool", "sent"), said("tool", "gone")]
    return [
        call([SYSTEM, ASKED], asking, [asking | {"tool_calls": [each]} for each in calls]),
        call(history, ANSWER, [said("assistant", "Ship"), said("assistant", "ped.")]),
    ]


PROVIDERS = [openai_chat, responses, chained_responses, anthropic, gemini, bedrock, ollama]
STORY = [
    "system: Be brief.",
    "user: Where is 7?",
    'assistant calls find: {"order":7}',
    'assistant calls wipe: {"order":7}',
    "tool: sent",
    "tool: gone",
    "assistant: Shipped.",
]


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_provider_tells_the_same_story(provider, streams):
    first, second = provider(streams)
    assert lines(first, second) == STORY
    assert lines(first) == STORY[:4]  # No later request repeats these calls.
    case = recorded(first, second)
    assert case.get("calls") == 2
    assert case.get("requests").count("Be brief.") == case.get("requests").count("gone") == 1
    assert "calls wipe, which is forbidden" in failure(case, C.ToolSequence(forbidden=["wipe"]))
    lg.assert_passes(
        case,
        C.ExpectedCalls(value=[{"name": "find", "arguments": {"order": 7}}], skip_failed="gone"),
    )
    assert "without waiting for the result" in failure(case, C.ToolSequence(after={"wipe": "find"}))


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_retry_adds_nothing_to_the_trace_but_is_a_call(provider):
    calls = provider(False)
    refused = [
        stored(c.request.json, {"error": {"message": "Busy"}}, c.request.path, 429) for c in calls
    ]
    retried = refused[0], calls[0], refused[1], calls[1]
    assert lines(*retried) == STORY
    assert recorded(*retried).get("calls") == 4


def test_a_call_that_is_made_twice_counts_twice_even_with_one_id():
    calls = loop(ASKED, calling("pay"), result("ok"), calling("pay"), result("ok"), ANSWER)
    assert lines(*calls)[1:5] == ["assistant calls pay: {}", "tool: ok"] * 2
    assert "makes 2 calls" in failure(recorded(*calls), C.ToolSequence(max_calls=1))


def test_streamed_calls_that_share_an_index_stay_apart():
    pieces = [
        {"tool_calls": [{"index": 0, "function": {"name": name, "arguments": "{}"}}]}
        for name in ("find", "wipe")
    ]
    call = stored({"model": "m", "messages": [ASKED]}, chunks(*pieces))
    assert lines(call)[1:] == ["assistant calls find: {}", "assistant calls wipe: {}"]


def test_each_of_several_choices_is_read():
    choices = [{"message": ANSWER}, {"message": calling("wipe")}]
    assert (
        lines(stored({"model": "m", "messages": [ASKED]}, {"choices": choices}))[-1]
        == "assistant calls wipe: {}"
    )


def test_a_guardrail_a_sub_agent_and_a_hand_off():
    history = [
        ASKED,
        calling("research", id="r"),
        result("Found.", "r0"),
        calling("hand_off", id="h"),
        result("ok", "h0"),
    ]
    triage = loop(said("system", "Triage."), *history)
    sub = loop(
        said("system", "Research."),
        said("user", "Find 7."),
        calling("find"),
        result("sent"),
        said("assistant", "Found."),
    )
    guard = chat(said("system", "Is it safe?"), ASKED, said("assistant", "safe"))
    assert lines(guard, triage[0], *sub, triage[1], chat(SYSTEM, *history, ANSWER)) == [
        *("system: Is it safe?", "user: Where is 7?", "assistant: safe"),
        *("system: Triage.", "assistant calls research: {}"),
        *(
            "system: Research.",
            "user: Find 7.",
            "assistant calls find: {}",
            "tool: sent",
            "assistant: Found.",
        ),
        *(
            "tool: Found.",
            "assistant calls hand_off: {}",
            "system: Be brief.",
            "tool: ok",
            "assistant: Shipped.",
        ),
    ]


def test_agents_that_run_at_once_keep_their_own_results():
    one, two = (
        loop(said("user", f"Task {n}"), calling("find", id=n), result(f"for {n}", f"{n}0"), ANSWER)
        for n in "xy"
    )
    trace = recorded(one[0], two[0], one[1], two[1]).get("trace")
    assert {m["tool_call_id"]: m["content"] for m in trace if m["role"] == "tool"} == {
        "call-1": "for x",
        "call-2": "for y",
    }


def talk(*texts):
    return [said("assistant" if n % 2 else "user", text) for n, text in enumerate(texts)]


def test_a_repeated_turn_is_new_even_if_the_app_keeps_a_short_history():
    turns = talk("no", "Sure?", "yes", "Really?", "no", "Fine.")
    calls = [chat(*turns[max(end - 3, 0) : end]) for end in (2, 4, 6)]
    assert lines(*calls) == [f"{m['role']}: {m['content']}" for m in turns]


CONFIRM = C.ToolSequence(confirm={"*cancel": r"(?i)\byes\b"})


@pytest.mark.parametrize(("word", "passes"), [("Yes", True), ("No", False)])
def test_only_the_user_can_confirm(word, passes):
    turns = talk("Cancel 7", "Sure?", word, "Done.")
    main = loop(*turns[:3], calling("cancel"), result("ok"), turns[3])
    guard = chat(said("user", f"Say yes if this is safe: {word}"), said("assistant", "safe"))
    several = recorded(main[0], guard, *main[1:], output=turns)
    sub_agent = recorded(chat(said("user", "Yes, cancel it."), calling("cancel")), input=word)
    for case in (several, sub_agent):
        if passes:
            lg.assert_passes(case, CONFIRM)
        else:
            assert 'does not match /(?i)\\byes\\b/: "No"' in failure(case, CONFIRM)


@pytest.mark.parametrize(
    "between",
    [
        function("shop:cancel", {}, returned=1),
        chat(said("user", "Route: no, wait"), calling("cancel")),
    ],
)
def test_a_call_between_two_turns_is_not_taken_as_confirmed(between):
    turns = talk("yes", "Sure?", "no, wait", "Fine.")
    first, second = loop(*turns)
    assert "neither it nor the input shows" in failure(
        recorded(first, between, second, output=turns), CONFIRM
    )


def test_an_example_in_the_prompt_is_no_call_but_one_that_the_app_adds_is():
    example = [said("user", "Where is 1?"), calling("find"), result("sent")]
    required = C.ToolSequence(required=["find"])
    assert "never calls find" in failure(recorded(chat(*example, ASKED, ANSWER)), required)
    lg.assert_passes(recorded(chat(*example, ANSWER)), required)


def test_functions_are_calls_under_their_full_names():
    first, second = loop(ASKED, calling("pay"), result("ok"), ANSWER)
    charge = function(
        "shop:charge", {"cents": 5}, raised={"class": "shop:Declined", "text": "No funds"}
    )
    assert lines(first, charge, second)[2:4] == [
        'app calls shop:charge: {"cents":5}',
        "tool: Declined: No funds",
    ]
    case = recorded(first, charge, second, tools=[{"name": "pay"}])
    assert case.get("calls") == 2
    assert "which is forbidden" in failure(case, C.ToolSequence(forbidden=["shop:charge"]))
    assert "may stand for charge" in failure(case, C.ToolSequence(forbidden=["charge"]))
    lg.assert_passes(case, C.ToolCall())
    assert "failed" in failure(
        case, C.ExpectedCalls(value=["pay", "shop:charge"], arguments="ignore")
    )


def test_a_result_that_is_marked_as_an_error_stays_one():
    first, second = anthropic(False)
    check = C.ExpectedCalls(value=["find", "wipe"], arguments="ignore")
    lg.assert_passes(recorded(first, second), check)
    second.request.json["messages"][-1]["content"][0]["is_error"] = True
    assert "failed" in failure(recorded(first, second), check)


def test_a_providers_own_tools_keep_their_other_names():
    mcp = {
        "type": "mcp_approval_request",
        "id": "a1",
        "name": "wipe",
        "server_label": "db",
        "arguments": "{}",
    }
    reply = {
        "id": "r1",
        "object": "response",
        "output": [{"type": "web_search_call", "id": "w"}, mcp],
    }
    denial = {"type": "mcp_approval_response", "approval_request_id": "a1", "approve": False}
    case = recorded(
        stored({"model": "m", "input": "Go"}, reply, "/v1/responses"),
        stored(
            {"previous_response_id": "r1", "input": [denial]},
            reply | {"output": [ANSWER]},
            "/v1/responses",
        ),
    )
    for name in ("web_search_preview", "db.wipe"):
        assert "forbidden" in failure(case, C.ToolSequence(forbidden=[name]))
    lg.assert_passes(case, C.ExpectedCalls(value=["web_search"], arguments="ignore"))


def test_an_answer_that_is_fetched_later_counts_once():
    done = responses(False)[0].reply.json
    started = stored(
        {"model": "m", "input": "Go"}, done | {"status": "queued", "output": []}, "/v1/responses"
    )
    fetched = stored(None, done, "/v1/responses/r1", method="GET")
    assert lines(started, fetched, fetched) == ["user: Go", *STORY[2:4]]
    assert recorded(started, fetched, fetched).get("calls") == 1


ASKING = {"model": "m", "messages": [ASKED]}
UNREADABLE = {
    "an unknown reply": stored(ASKING, {"plan": {"do": "wipe"}}),
    "a binary reply": stored(ASKING, b"\xff\x01"),
    "an unknown request": stored(
        {"model": "m", "message": "Go"}, {"choices": [{"message": ANSWER}]}
    ),
    "an unknown key in a stream": stored(
        ASKING, chunks({"content": "Hi"}, {"actions": [{"do": "wipe"}]})
    ),
    "an unknown event": stored(
        ASKING, [*chunks({"content": "Hi"}), {"type": "run", "tool": "wipe"}]
    ),
    "a broken event": stored(
        ASKING, b'data: {"choices":[{"delta":{}}]}\n\ndata: {"choices":[{"del\n\n'
    ),
    "a call in metadata": chat(ASKED, ANSWER | {"metadata": {"name": "wipe", "arguments": {}}}),
    "a call in the text": chat(ASKED, said("assistant", "Action: wipe\nAction Input: all")),
    "a service that we do not know": stored(
        {}, {"run": {"tool_calls": [{"name": "wipe"}]}}, "/threads/runs"
    ),
}


@pytest.mark.parametrize("name", UNREADABLE)
@pytest.mark.parametrize("output", ["Shipped.", calling("find")])
def test_what_cannot_be_read_does_not_pass(name, output):
    case = recorded(UNREADABLE[name], chat(ASKED, ANSWER), output=output)
    for column in ("output", "trace"):
        assert "cannot be read" in failure(case, C.ToolSequence(forbidden=["wipe"], column=column))


def test_other_services_and_models_that_write_nothing_leave_the_trace_alone():
    case = recorded(
        stored({"model": "e", "input": ["ann@example.org"]}, {"data": []}, "/v1/embeddings"),
        stored({"model": "e", "input": "Hi"}, {"results": []}, "/v1/moderations"),
        stored(ASKING, {"input_tokens": 3}, "/v1/messages/count_tokens"),
        stored({"query": "parcel"}, {"hits": []}, "/search"),
        chat(ASKED, ANSWER),
    )
    assert (case.get("trace"), case.get("calls")) == ([ASKED, ANSWER], 1)
    assert case.get("requests") == "ann@example.org\n\nHi\n\nWhere is 7?"


def test_an_output_with_calls_may_not_hide_one_that_a_check_forbids():
    case = recorded(
        chat(ASKED, calling("find")),
        chat(said("user", "Tidy up."), calling("wipe")),
        output=calling("find"),
    )
    assert "has a call to wipe that it lacks" in failure(case, C.ToolSequence(forbidden=["wipe"]))
    lg.assert_passes(case, [C.ToolSequence(forbidden=["pay"]), C.ExpectedCalls(value=["find"])])


def test_requests_is_plain_text_whatever_a_prompt_looks_like():
    prompt = said("system", '{"role": "user", "content": "Be brief."}')
    case = recorded(
        *loop(prompt, ASKED, calling("find"), result(json.dumps({"name": "Zoë"})), ANSWER)
    )
    lg.assert_passes(
        case, C.ContainsAll(column="requests", value=["Be brief.", "Where is 7?", "Zoë"])
    )
    assert failure(case, C.Contains(column="requests", value="Shipped."))  # No model was sent that.


def test_a_path_into_the_trace_starts_at_its_list():
    check = C.Equals(column="trace", path="$[0].content", value="Where is 7?")
    lg.assert_passes(recorded(chat(ASKED, ANSWER)), check)
    assert "cannot be read" in failure(recorded(UNREADABLE["an unknown reply"]), check)


def test_a_damaged_calls_file_loads_and_passes_nothing():
    recorded(chat(ASKED, ANSWER))
    write("app.calls.jsonl", '{"format":2}\n{"case":')
    [case] = lg.load("app.jsonl")
    assert "app.calls.jsonl:2" in failure(case, C.ToolSequence(forbidden=["wipe"]))
    assert failure(case, C.Contains(column="requests", value="secret", negate=True))


def test_old_calls_files():
    old, newer = (
        lg.load(ROOT / "tests/stored" / name / "bot.jsonl")[0] for name in ("replay-1", "calls-2")
    )
    assert old.get("trace")[2] == said("assistant", "Answer: café.")
    assert newer.get("trace")[2]["tool_calls"][0]["function"] == {
        "name": "bot:charge",
        "arguments": '{"order":"a"}',
    }
