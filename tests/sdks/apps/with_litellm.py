"""LiteLLM, which asks through httpx, and through aiohttp when it is async."""

import litellm


def tool_loop(question):
    reply = litellm.completion("anthropic/m", [{"role": "user", "content": question}], max_tokens=9)
    return reply.choices[0].message.content


async def async_whole(question):
    reply = await litellm.acompletion("openai/m", [{"role": "user", "content": question}])
    return reply.choices[0].message.content
