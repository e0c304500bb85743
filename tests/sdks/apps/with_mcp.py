"""An MCP client, and its server. Run as a program, this file is that server."""

import sys

import httpx
import openai
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.server import MCPServer

server = MCPServer("orders")


@server.tool()
def look_up(order: int) -> str:
    """Say where an order is."""
    return httpx.get("https://search.invalid/api/search", params={"q": order}).text


async def ask(question, transport, **options):
    async with Client(transport, **options) as client:
        found = await client.call_tool("look_up", {"order": 7})
    assert not found.is_error, found
    messages = [{"role": "user", "content": f"{question} {found.content[0].text}"}]
    return openai.chat.completions.create(model="m", messages=messages).choices[0].message.content


async def tool_loop(question):
    child = StdioServerParameters(command=sys.executable, args=[__file__])
    return await ask(question, stdio_client(child))


async def in_a_session(question):
    return await ask(question, "http://localhost:@PORT@/mcp", mode="legacy")


if __name__ == "__main__":
    server.run("streamable-http", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
