"""An app with one way of using OpenAI's SDK for each case."""

import asyncio
import json
import os
from concurrent.futures import ThreadPoolExecutor

import openai
import requests

client, async_client = openai.OpenAI(), openai.AsyncOpenAI()
TOOLS = [{"type": "function", "function": {"name": "look_up", "parameters": {"type": "object"}}}]


def asking(text):
    return {"model": "m", "messages": [{"role": "user", "content": text}]}


def chat(text):
    return whole_chat(text).choices[0].message.content


def whole_chat(text):
    return client.chat.completions.create(**asking(text))


def streamed(text):
    chunks = client.chat.completions.create(**asking(text), stream=True)
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


async def async_streamed(text):
    usage = {"include_usage": True}
    async with async_client.chat.completions.stream(**asking(text), stream_options=usage) as stream:
        return (await stream.get_final_completion()).choices[0].message.content


def whole_response(text):
    return client.responses.create(model="m", input=text)


async def streamed_response(text):
    async with async_client.responses.stream(model="m", input=text) as stream:
        return (await stream.get_final_response()).output_text


def tool_loop(text):
    request = asking(text) | {"tools": TOOLS}
    while (message := client.chat.completions.create(**request).choices[0].message).tool_calls:
        [call] = message.tool_calls
        result = f"Order {json.loads(call.function.arguments)['order']} has shipped."
        request["messages"] += [
            message,
            {"role": "tool", "tool_call_id": call.id, "content": result},
        ]
    return message.content


def threads(text):
    with ThreadPoolExecutor(4) as pool:
        return " ".join(pool.map(chat, (f"{text} Part {n}." for n in range(4))))


async def gathered(text):
    asked = (async_client.chat.completions.create(**asking(f"{text} Part {n}.")) for n in range(4))
    return " ".join(reply.choices[0].message.content for reply in await asyncio.gather(*asked))


def retrieval(text):
    vector = client.embeddings.create(model="m", input=text).data[0].embedding
    search = os.environ["SEARCH_URL"]
    hits = requests.get(f"{search}/find", params={"q": ["tea & café", vector[1]]}).json()["hits"]
    status = requests.get(f"{search}/documents/9").status_code
    return f"{chat(f'{text} {hits}')} {hits[0]}, {status}"


def busy(text):
    return chat(text)


def slow(text):
    reply = client.with_options(timeout=2).chat.completions.create(**asking(text))
    return reply.choices[0].message.content


def breaks(text):
    return streamed(text)
