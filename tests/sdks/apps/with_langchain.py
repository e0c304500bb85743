"""An app with one way of using LangChain for each case."""

from langchain_core.output_parsers import StrOutputParser
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

model = ChatOpenAI(model="m", stream_usage=True)
chain = model | StrOutputParser()


@tool
def look_up(order: int) -> str:
    """Where an order is."""
    return f"Order {order} has shipped."


def whole(text):
    return model.invoke(text)


async def async_streamed(text):
    return "".join([piece async for piece in chain.astream(text)])


def batch(text):
    return " ".join(chain.batch([f"{text} Part {n}." for n in range(3)]))


def tool_loop(text):
    messages = [text]
    while (reply := model.bind_tools([look_up]).invoke(messages)).tool_calls:
        messages += [reply, *map(look_up.invoke, reply.tool_calls)]
    return reply.content
