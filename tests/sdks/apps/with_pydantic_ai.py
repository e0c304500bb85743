"""pydantic-ai, with a tool that sends equal requests at once."""

import asyncio

import httpx
from pydantic_ai import Agent

agent = Agent("openai-chat:m")


@agent.tool_plain
async def look_up(order: int) -> str:
    """Say where an order is."""
    async with httpx.AsyncClient() as client:
        asking = (client.get("https://search.invalid/api/number") for _ in range(2))
        days, hours = await asyncio.gather(*asking)
    return f"It has shipped, and takes {days.json()} days and {hours.json()} hours."


async def tool_loop(question):
    return await agent.run(question)


async def last_text(question):
    return (await agent.run(question)).output
