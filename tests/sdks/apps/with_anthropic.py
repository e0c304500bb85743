"""An app with one way of using Anthropic's SDK for each case."""

import anthropic

client, async_client = anthropic.Anthropic(), anthropic.AsyncAnthropic()
TOOLS = [{"name": "look_up", "input_schema": {"type": "object"}}]


def asking(text):
    return {"model": "m", "max_tokens": 50, "messages": [{"role": "user", "content": text}]}


def whole(text):
    return client.messages.create(**asking(text))


def streamed(text):
    with client.messages.stream(**asking(text)) as stream:
        return "".join(stream.text_stream)


async def async_streamed(text):
    async with async_client.messages.stream(**asking(text)) as stream:
        return await stream.get_final_message()


def tool_loop(text):
    request = asking(text) | {"tools": TOOLS}
    while (reply := client.messages.create(**request)).stop_reason == "tool_use":
        result = {"type": "tool_result", "tool_use_id": reply.content[0].id, "content": "shipped"}
        request["messages"].append({"role": "assistant", "content": reply.content})
        request["messages"].append({"role": "user", "content": [result]})
    return reply.content[0].text


def busy(text):
    return whole(text).content[0].text


def breaks(text):
    return streamed(text)
