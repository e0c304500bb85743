"""An app with one way of using Google's SDK for each case."""

import io

from google import genai

client = genai.Client()


def look_up(order: int) -> str:
    """Where an order is."""
    return f"Order {order} has shipped."


def whole(text):
    return client.models.generate_content(model="m", contents=text)


def streamed(text):
    return "".join(p.text for p in client.models.generate_content_stream(model="m", contents=text))


async def async_streamed(text):
    pieces = await client.aio.models.generate_content_stream(model="m", contents=text)
    return "".join([piece.text async for piece in pieces])


def tool_loop(text):
    return client.chats.create(model="m", config={"tools": [look_up]}).send_message(text).text


def with_a_file(text):
    file = client.files.upload(file=io.BytesIO(b"The menu."), config={"mime_type": "text/plain"})
    return client.models.generate_content(model="m", contents=[file, text]).text
