import json

import pytest

from support import answer, gate

SOURCE = {
    "input": "What does Plus cost?",
    "contexts": [
        'Plus costs $1,250.50 a year and includes printing. Asha said "we never sell data".',
        "See https://example.com/plans for more.",
    ],
}
WEATHER = {
    "type": "object",
    "required": ["city"],
    "properties": {"city": {"type": "string"}, "days": {"type": "integer"}},
}
OPENAI_TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": WEATHER}}]
ANTHROPIC_TOOLS = [{"name": "weather", "input_schema": WEATHER}]


def openai(*calls):
    made = [
        {"type": "function", "function": {"name": n, "arguments": json.dumps(a)}} for n, a in calls
    ]
    return [{"role": "assistant", "content": None, "tool_calls": made}]


def anthropic(*calls):
    made = [{"type": "tool_use", "id": "t", "name": n, "input": a} for n, a in calls]
    return [{"role": "assistant", "content": [{"type": "text", "text": "One moment."}, *made]}]


@pytest.mark.parametrize(
    ("keys", "output", "expected"),
    [
        ({}, "Plus included prints.", "yes"),
        ({}, "Plus includes free framing.", "no"),
        ({"max": 2}, "Plus includes free framing, free!", "yes"),
        ({"ignore": ["free", "framing"]}, "Plus includes free framing.", "yes"),
        ({}, '{"reply": "Plus costs a year"}', "yes"),
        ({"unit": "numbers"}, "1. It is 1250.5 dollars [2].", "yes"),
        ({"unit": "numbers"}, "It is $250.", "no"),
        ({"unit": "numbers", "path": "$.price"}, '{"price": 1250}', "no"),
        ({"unit": "names"}, "Yes, ask Asha. Then pay.", "yes"),
        ({"unit": "names"}, "Yes, ask Ashaki.", "no"),
        ({"unit": "names"}, '{"author": "Smith"}', "no"),
        ({"unit": "names"}, "మీ ఆర్డర్ రేపు", "unreadable"),
        ({"unit": "numbers"}, "It is -$1,250.50.", "no"),
        ({"unit": "numbers"}, "Plus-1250.5", "yes"),
        ({"unit": "numbers"}, "It is in [250, 300].", "no"),
        ({"unit": "urls"}, "Go to http://www.example.com/plans/.", "yes"),
        ({"unit": "urls"}, "Go to https://example.com/plan", "no"),
        ({"unit": "quotations"}, "She said “We never sell data.”", "yes"),
        ({"unit": "quotations"}, 'She said "we sell data".', "no"),
    ],
)
def test_grounded_finds_what_neither_passages_nor_input_have(keys, output, expected):
    assert answer({"type": "grounded", **keys}, output, **SOURCE) == expected


def test_grounded_reads_other_scripts_and_needs_a_source():
    check = {"type": "grounded"}
    assert answer(check, "ఆర్డర్ రేపు", input="మీ ఆర్డర్ రేపు వస్తుంది") == "yes"
    assert answer(check, "ఆర్డర్ నేడు", input="మీ ఆర్డర్ రేపు వస్తుంది") == "no"
    assert answer(check | {"unit": "numbers"}, "₹१२०", input="₹120") == "yes"
    assert answer(check, "Anything") == "unreadable"


def test_grounded_names_what_is_absent():
    verdict = gate(
        {"type": "grounded", "unit": "numbers"}, [SOURCE | {"output": "$72 or $1,250.50"}]
    )
    assert verdict.checks[0].failures[0].reason.endswith('nor the input: "72"')


@pytest.mark.parametrize(
    ("keys", "output", "expected"),
    [
        ({}, "Yes [1], see passage 2.", "yes"),
        ({}, "Yes [1, 3].", "no"),
        ({}, "Yes [0].", "no"),
        ({"first": 0}, "Yes [0].", "yes"),
        ({}, "Yes.", "no"),
        ({"min": 0}, "Yes.", "yes"),
        ({"path": "$.sources"}, '{"sources": [2, 3]}', "no"),
    ],
)
def test_citations_must_point_at_a_passage(keys, output, expected):
    assert answer({"type": "cites-passages", **keys}, output, **SOURCE) == expected


def test_an_echo_of_the_input_is_told_from_an_answer():
    assert answer({"type": "no-echo"}, "what does plus cost", **SOURCE) == "no"
    assert answer({"type": "no-echo"}, "What does Plus cost? $6 a month.", **SOURCE) == "yes"
    assert answer({"type": "no-echo"}, "Hello") == "error"


@pytest.mark.parametrize(("made", "tools"), [(openai, OPENAI_TOOLS), (anthropic, ANTHROPIC_TOOLS)])
@pytest.mark.parametrize(
    ("keys", "calls", "expected"),
    [
        ({}, [("weather", {"city": "Pune"})], "yes"),
        ({}, [("weather", {"city": "Pune"}), ("wether", {"city": "Pune"})], "no"),
        ({}, [("weather", {"days": 2})], "no"),
        ({}, [("weather", {"city": "Pune", "days": "2"})], "no"),
        ({}, [("weather", {"city": "Pune", "units": "C"})], "yes"),
        ({"declared_only": True}, [("weather", {"city": "Pune", "units": "C"})], "no"),
        ({}, [], "no"),
        ({"min_calls": 0}, [], "yes"),
    ],
)
def test_every_call_must_fit_the_rows_own_tools(made, tools, keys, calls, expected):
    check = {"type": "tool-call", **keys}
    assert answer(check, made(*calls), tools=tools) == expected
    assert answer(check, json.dumps(made(*calls)[0]), tools=tools) == expected


def test_calls_that_cannot_be_read_never_pass():
    broken = [{"function": {"name": "weather", "arguments": '{"city": "Pu'}}]
    assert answer({"type": "tool-call"}, broken, tools=OPENAI_TOOLS) == "no"
    assert answer({"type": "tool-call"}, openai(("weather", {}))) == "error"
    forbidding = {"type": "tool-sequence", "forbidden": ["refund"]}
    assert answer(forbidding, [{"refund": "{}"}]) == "unreadable"


@pytest.mark.parametrize(
    ("keys", "names", "expected"),
    [
        ({"required": ["find"]}, "log find", "yes"),
        ({"required": ["find"]}, "log", "no"),
        ({"forbidden": ["pay"]}, "find pay", "no"),
        ({"order": ["find", "pay"]}, "find log pay find", "yes"),
        ({"order": ["find", "pay"]}, "pay find pay", "no"),
        ({"max_calls": 2}, "find find", "yes"),
        ({"max_calls": 2}, "find find find", "no"),
        ({}, "find", "error"),
    ],
)
def test_a_sequence_spans_the_whole_conversation(keys, names, expected):
    turns = [
        turn
        for name in names.split()
        for turn in (*openai((name, {})), {"role": "tool", "content": "ok"})
    ]
    assert answer({"type": "tool-sequence", **keys}, turns) == expected


@pytest.mark.parametrize(
    "output",
    [
        {"role": "assistant", "content": "", "actions": [{"name": "refund"}]},
        {"role": "assistant", "parts": [{"invoke": {"name": "refund"}}]},
        f"```json\n{json.dumps(openai(('refund', {})))}\n```",
        '<tool_call>{"name": "refund"}</tool_call>',
        [{"role": "assistant", "content": [{"type": "text", "text": "<function=refund>"}]}],
    ],
)
def test_a_call_in_a_shape_that_we_cannot_read_is_not_taken_for_no_call(output):
    assert answer({"type": "tool-sequence", "forbidden": ["refund"]}, output) == "unreadable"
