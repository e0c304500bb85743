"""Token counts in each provider's reply, whole and streamed."""

import base64
import json

import pytest
from amazon import converse_frames, frame
from hypothesis import given
from hypothesis import strategies as st

from llmgate_nb.cases.conversation import (
    ends_early,
    failure_in_reply,
    made_by_service,
    model_asked,
    usage_of,
)


def stream(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def binary(*frames):
    return b"".join(frames).decode(errors="replace")


def counts(reply):
    usage = usage_of(reply if isinstance(reply, str) else json.dumps(reply))
    return usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.cache_write_tokens


def chat(**usage):
    return {"usage": {"prompt_tokens": 50, "completion_tokens": 10, "total_tokens": 60} | usage}


def step(kind, read, written, **keys):
    return {"type": kind, "input_tokens": read, "output_tokens": written, **keys}


THOUGHT = {"completion_tokens_details": {"reasoning_tokens": 800}}
CACHE = {"cache_read_input_tokens": 3000, "cache_creation_input_tokens": 200}
STEPS = [step("compaction", 60_000, 2000), step("message", 300, 20)]
COMPACTED = {"input_tokens": 300, "output_tokens": 20, "iterations": STEPS}
COHERE = {
    "billed_units": {"input_tokens": 12.0, "output_tokens": 7.0},
    "tokens": {"input_tokens": 520, "output_tokens": 9},
    "cached_tokens": 448,
}
CLAUDE_EVENTS = [
    {
        "type": "message_start",
        "message": {"usage": {"input_tokens": 4, "output_tokens": 1} | CACHE},
    },
    {"type": "message_delta", "usage": {"input_tokens": None, "output_tokens": 9}},
]
REPLIES = {
    "grok's thinking": (chat(total_tokens=860, **THOUGHT), (50, 810, 0, 0)),
    "gemini's thinking under openai's names": (chat(total_tokens=860), (50, 810, 0, 0)),
    "openai's thinking": (
        chat(completion_tokens=810, total_tokens=860, **THOUGHT),
        (50, 810, 0, 0),
    ),
    "openai's cache": (chat(prompt_tokens_details={"cached_tokens": 40}), (50, 10, 40, 0)),
    "deepseek's cache": (chat(prompt_cache_hit_tokens=40), (50, 10, 40, 0)),
    "an embedding": ({"usage": {"prompt_tokens": 8, "total_tokens": 8}}, (8, None, 0, 0)),
    "responses": (
        {
            "usage": {
                "input_tokens": 50,
                "input_tokens_details": {"cached_tokens": 30, "cache_write_tokens": 5},
                "output_tokens": 10,
            },
            "metadata": {"prompt_tokens": 1},
        },
        (50, 10, 30, 5),
    ),
    "gemini": (
        {
            "usageMetadata": {
                "promptTokenCount": 50,
                "cachedContentTokenCount": 40,
                "candidatesTokenCount": 10,
                "thoughtsTokenCount": 800,
            }
        },
        (50, 810, 40, 0),
    ),
    "bedrock": (
        {
            "usage": {
                "inputTokens": 4,
                "cacheReadInputTokens": 3000,
                "cacheWriteInputTokens": 200,
                "outputTokens": 9,
            }
        },
        (3204, 9, 3000, 200),
    ),
    "bedrock, streamed": (binary(*converse_frames()), (3204, 9, 3000, 200)),
    "claude on bedrock, streamed": (
        binary(
            *(
                frame("chunk", {"bytes": base64.b64encode(json.dumps(event).encode()).decode()})
                for event in CLAUDE_EVENTS
            )
        ),
        (3204, 9, 3000, 200),
    ),
    "claude, streamed": (stream(*CLAUDE_EVENTS), (3204, 9, 3000, 200)),
    "compaction": ({"usage": COMPACTED}, (60_300, 2020, 0, 0)),
    "compaction, streamed": (
        stream({"message": {"usage": COMPACTED}}, {"type": "message_delta", "usage": COMPACTED}),
        (60_300, 2020, 0, 0),
    ),
    "cohere": ({"usage": COHERE}, (12, 7, 0, 0)),
    "cohere's first api": ({"text": "Hi", "meta": COHERE}, (12, 7, 0, 0)),
    "cohere, streamed": (
        stream({"type": "message-end", "delta": {"usage": COHERE}}),
        (12, 7, 0, 0),
    ),
    "groq, streamed": (stream({"x_groq": {"id": "r"}}, {"x_groq": chat()}), (50, 10, 0, 0)),
}


@pytest.mark.parametrize(("reply", "expected"), REPLIES.values(), ids=REPLIES)
def test_every_token_that_is_paid_for_counts_once(reply, expected):
    assert counts(reply) == expected


def test_an_advisors_tokens_are_not_given_to_the_other_model():
    steps = [step("message", 300, 20), step("advisor_message", 900, 80, model="large")]
    reply = json.dumps({"model": "small", "usage": COMPACTED | {"iterations": steps}})
    assert (usage_of(reply).model, *counts(reply)[:2]) == ("large, small", 1200, 100)


@given(st.text(st.characters(codec="utf-8"), max_size=400))
def test_no_text_or_checksum_spoils_a_binary_stream(text):
    reply = binary(*converse_frames(f"{text}:exception-type\x07\x00\x01x{{}}"))
    assert counts(reply) == (3204, 9, 3000, 200)
    assert not ends_early(reply) and not failure_in_reply(reply)


def test_a_binary_stream_that_breaks_off_is_noticed():
    start = converse_frames()[:2]
    throttled = frame("throttlingException", {"message": "Slow down"}, "exception")
    assert ends_early(binary(*start))
    assert "Slow down" in failure_in_reply(binary(*start, throttled))


def test_groqs_error_in_mid_stream_is_noticed():
    assert "over_capacity" in failure_in_reply(stream({"x_groq": {"error": "over_capacity"}}))


def test_a_streamed_calls_id_names_no_object_of_the_services():
    start = frame("contentBlockStart", {"start": {"toolUse": {"toolUseId": "tooluse_1234"}}})
    assert list(made_by_service(binary(start), with_lists=True)) == []


def test_a_request_names_the_model_where_the_reply_does_not():
    assert model_asked("/model/amazon.nova-lite-v1%3A0/converse-stream", {}) == (
        "amazon.nova-lite-v1:0"
    )
    assert model_asked("/v2/chat", {"model": "command-r"}) == "command-r"
