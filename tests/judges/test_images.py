"""An image reaches a judge's model as an image. What cannot be sent gets no score."""

import json
from base64 import b64encode, encodebytes, urlsafe_b64encode
from random import Random

import pytest

import llmgate_nb as lg
from llmgate_nb.common.jsontext import fingerprint
from llmgate_nb.judges.base import content_key

from endpoint import completion, failure, verdict

BYTES = b"\x89PNG\r\n\x1a\n" + Random(1).randbytes(110_000)
PNG = b64encode(BYTES).decode()
URL, WEB = f"data:image/png;base64,{PNG}", "https://shop.invalid/parcel.png"
PDF = b64encode(b"%PDF-1.7" + bytes(100)).decode()


def asking(*blocks):
    return [{"role": "user", "content": [{"type": "text", "text": "What is this?"}, *blocks]}]


def gemini(part):
    return [{"role": "user", "parts": [{"text": "What is this?"}, part]}]


def pydantic_ai(item):
    part = {"part_kind": "user-prompt", "content": ["What is this?", item]}
    return [{"kind": "request", "parts": [part]}]


def from_a_tool(block):
    call = {"type": "tool_use", "id": "1", "name": "look", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": [block]}
    return [
        *asking(),
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [result]},
    ]


CHAT = asking({"type": "image_url", "image_url": {"url": URL}})
ANTHROPIC = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
ENCODED = {
    "a data URL": URL,
    "in Markdown": f"What is this? ![]({URL}) Thanks.",
    "in an app's JSON": {"photo": URL},
    "in lines": encodebytes(BYTES).decode(),
    "chat": CHAT,
    "chat as text": json.dumps(CHAT).replace("/", "\\/"),
    "responses": asking({"type": "input_image", "image_url": URL}),
    "anthropic": asking(ANTHROPIC),
    "a tool's result": from_a_tool(ANTHROPIC),
    "gemini": gemini(
        {"inlineData": {"mimeType": "image/png", "data": urlsafe_b64encode(BYTES).decode()}}
    ),
    "bedrock": [
        {"role": "user", "content": [{"image": {"format": "png", "source": {"bytes": PNG}}}]}
    ],
    "ollama": [{"role": "user", "content": "What is this?", "images": [PNG]}],
    "langchain": [
        {"type": "human", "content": [{"type": "image", "base64": PNG, "mime_type": "image/png"}]}
    ],
    "llamaindex": [{"role": "user", "blocks": [{"block_type": "image", "image": PNG}]}],
    "pydantic-ai": pydantic_ai({"kind": "binary", "media_type": "image/png", "data": PNG}),
    "vercel": [{"role": "user", "parts": [{"type": "file", "mediaType": "image/png", "url": URL}]}],
    "opentelemetry": [
        {"role": "user", "parts": [{"type": "blob", "modality": "image", "content": PNG}]}
    ],
}
LINKED = {
    "chat": asking({"type": "image_url", "image_url": {"url": WEB}}),
    "anthropic": asking({"type": "image", "source": {"type": "url", "url": WEB}}),
    "a tool's result": from_a_tool({"type": "image", "source": {"type": "url", "url": WEB}}),
    "gemini": gemini({"file_data": {"mime_type": "image/png", "file_uri": WEB}}),
    "pydantic-ai": pydantic_ai({"kind": "image-url", "url": WEB}),
    "opentelemetry": [
        {"role": "user", "parts": [{"type": "uri", "modality": "image", "uri": WEB}]}
    ],
}
UNSENDABLE = {
    "a PDF": f"data:application/pdf;base64,{PDF}",
    "a damaged image": "data:image/png;base64," + "A" * 99,
    "a document": asking({"type": "document", "source": {"type": "base64", "data": PDF}}),
    "an upload": asking({"type": "input_image", "file_id": "file-1"}),
    "a sound": asking({"type": "input_audio", "input_audio": {"data": "AAAA", "format": "mp3"}}),
    "a blob": [
        {"role": "user", "parts": [{"type": "blob", "modality": "audio", "content": "AAAA"}]}
    ],
    "a bucket": gemini({"file_data": {"mime_type": "image/png", "file_uri": "gs://a/b.png"}}),
    "a path": [{"role": "user", "content": "What is this?", "images": ["parcel.png"]}],
}


def judged(endpoint, row, kind=lg.judges.Relevance, *criteria, **settings):
    study = lg.Study("study", [{"output": "A parcel."} | row])
    study.judge(kind("j", *criteria, model="m", base_url=endpoint.url, **settings))
    return study.judgements()[0]


def sent(request):
    """The images' URLs, and all the text."""
    system, user = (message["content"] for message in request["messages"])
    parts = [{"text": user}] if isinstance(user, str) else user
    urls = [part["image_url"]["url"] for part in parts if "image_url" in part]
    return urls, system + "".join(part.get("text", "") for part in parts)


@pytest.mark.parametrize(
    ("name", "url"),
    [*((name, URL) for name in ENCODED), *((name, WEB) for name in LINKED)],
    ids=lambda text: text[:16],
)
def test_an_image_is_sent_as_one_and_not_stored_again(endpoint, name, url):
    row = judged(endpoint, {"input": (ENCODED if url == URL else LINKED)[name]})
    urls, text = sent(*endpoint.requests)
    assert (urls == [url], row["score"]) == (True, 1)
    assert max(len(text), len(str(row["prompt"]))) < 1500


@pytest.mark.parametrize("name", UNSENDABLE)
def test_what_cannot_be_sent_gets_no_score(endpoint, name):
    row = judged(endpoint, {"input": UNSENDABLE[name]})
    assert (row["status"], row["score"], endpoint.requests) == ("unreadable", None, [])
    assert "was not sent" in row["reason"]


@pytest.mark.parametrize(
    "cell",
    [
        'Write <img src="data:image/png;base64,iVBORw0KGgo...">.',
        {"type": "image", "url": WEB},
        asking({"type": "document", "source": {"type": "text", "data": "Refunds take 5 days."}}),
        from_a_tool({"type": "text", "text": "a.png"}),
    ],
)
def test_text_about_files_is_text(endpoint, cell):
    assert judged(endpoint, {"input": cell})["score"] == 1
    assert sent(*endpoint.requests)[0] == []


@pytest.mark.parametrize("name", ["gemini", "ollama"])
def test_one_turn_is_judged_with_the_image_that_it_answers(endpoint, name):
    answer = {"role": "assistant", "content": "A parcel."}
    judged(endpoint, {"output": [*ENCODED[name], answer]}, lg.judges.Rubric, "Right.", turns=1)
    assert sent(*endpoint.requests)[0] == [URL]


def test_only_the_columns_that_the_judge_sees_count(endpoint):
    judged(endpoint, {"input": "Hi", "scan": URL, "contexts": [UNSENDABLE["a PDF"]]})
    assert sent(*endpoint.requests)[0] == []


def test_each_of_a_pair_has_its_own_mark(endpoint):
    endpoint.script(completion({"better": "A"}))
    other = "data:image/png;base64," + b64encode(BYTES[:99]).decode()
    judged(endpoint, {"output": URL, "old": other}, lg.judges.Pairwise, "Sharp.", other="old")
    for request in endpoint.requests:
        text, *parts = request["messages"][1]["content"]
        marks = [part["text"].removeprefix("This is ")[:16] for part in parts[::2]]
        assert [text["text"].count(mark) for mark in marks] == [1, 1]
        assert sent(request)[0] == [URL, other]


def test_a_model_that_takes_no_image_still_judges_the_other_cases(endpoint):
    refusal = failure(400, "For this model, image input is not supported")
    endpoint.answer = lambda request: refusal if sent(request)[0] else verdict("pass")
    study = lg.Study("study", [{"input": cell, "output": "A parcel."} for cell in (URL, "Hi")])
    study.judge(lg.judges.Relevance("j", model="m", base_url=endpoint.url))
    assert [row["score"] for row in study.judgements()] == [None, 1]


def test_a_score_from_when_the_image_was_sent_as_text_is_not_used():
    judge = lg.judges.Relevance("j", model="m")
    for cell, is_kept in ((URL, False), ("Hi", True)):
        key = content_key(judge, lg.Case(input=cell, output="A"))
        assert (key == fingerprint(["A", cell])) == is_kept
