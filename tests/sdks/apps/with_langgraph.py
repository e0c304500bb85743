"""LangGraph, with a tool that searches through aiohttp, which follows no proxy."""

import aiohttp
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


@tool
async def look_up(order: int) -> str:
    """Say where an order is."""
    async with aiohttp.ClientSession() as session:
        found = await session.get("https://search.invalid/api/search", params={"q": order})
        return f"It has shipped. {await found.text()}"


model = ChatOpenAI(model="m").bind_tools([look_up])


async def think(state):
    return {"messages": [await model.ainvoke(state["messages"])]}


graph = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode([look_up]))
graph.add_edge(START, "think").add_conditional_edges("think", tools_condition)
agent = graph.add_edge("tools", "think").compile()


async def tool_loop(question):
    return await agent.ainvoke({"messages": [("user", question)]})


async def last_text(question):
    return (await tool_loop(question))["messages"][-1].text
