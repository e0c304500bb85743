"""One agent for each SDK and way of calling. Each looks up an order, and returns only its last text."""

import os


def look_up(order: int) -> str:
    """Where an order is."""
    return f"Order {order} has shipped."


def openai_streamed(text):
    import openai

    messages = [{"role": "user", "content": text}]
    while True:
        client = openai.OpenAI()
        with client.chat.completions.stream(model="m", messages=messages) as stream:
            message = stream.get_final_completion().choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            messages.append({"role": "tool", "tool_call_id": call.id, "content": look_up(7)})


def _results(response):
    calls = [item for item in response.output if item.type == "function_call"]
    return [
        {"type": "function_call_output", "call_id": call.call_id, "output": look_up(7)}
        for call in calls
    ]


def responses_chained(text):
    import openai

    create = openai.OpenAI().responses.create
    response = create(model="m", input=text)
    return create(model="m", input=_results(response), previous_response_id=response.id).output_text


def responses_streamed(text):
    import openai

    items = [{"role": "user", "content": text}]
    while True:
        with openai.OpenAI().responses.stream(model="m", input=items) as stream:
            response = stream.get_final_response()
        if not _results(response):
            return response.output_text
        items += [*response.output, *_results(response)]


def anthropic_streamed(text):
    import anthropic

    messages = [{"role": "user", "content": text}]
    while True:
        client = anthropic.Anthropic()
        with client.messages.stream(model="m", max_tokens=9, messages=messages) as stream:
            reply = stream.get_final_message()
        if reply.stop_reason != "tool_use":
            return reply.content[0].text
        result = {"type": "tool_result", "tool_use_id": reply.content[0].id, "content": look_up(7)}
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": [result]})


def gemini_streamed(text):
    from google import genai

    client = genai.Client()
    config = {"tools": [look_up]}
    pieces = client.models.generate_content_stream(model="m", contents=text, config=config)
    return "".join(part.text or "" for piece in pieces for part in piece.parts)


def bedrock_streamed(text):
    import json

    import boto3

    client = boto3.client(
        "bedrock-runtime",
        region_name="us-east-1",
        endpoint_url=os.environ["BEDROCK_URL"],
        aws_access_key_id="made-up",
        aws_secret_access_key="made-up",
    )
    messages = [{"role": "user", "content": [{"text": text}]}]
    while True:
        use, words = {}, ""
        for event in client.converse_stream(modelId="m", messages=messages)["stream"]:
            use |= event.get("contentBlockStart", {}).get("start", {}).get("toolUse", {})
            delta = event.get("contentBlockDelta", {}).get("delta", {})
            words += delta.get("text") or delta.get("toolUse", {}).get("input", "")
        if not use:
            return words
        result = {"toolUseId": use["toolUseId"], "content": [{"text": look_up(7)}]}
        messages += [
            {"role": "assistant", "content": [{"toolUse": use | {"input": json.loads(words)}}]},
            {"role": "user", "content": [{"toolResult": result}]},
        ]


def _langchain(text, **options):
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    model, messages = ChatOpenAI(model="m", **options).bind_tools([look_up]), [("user", text)]
    while (message := model.invoke(messages)).tool_calls:
        messages += [message, *map(tool(look_up).invoke, message.tool_calls)]
    return str(message.text)


def langchain_streamed(text):
    return _langchain(text, streaming=True)


def langchain_responses(text):
    return _langchain(text, use_responses_api=True)


async def _pydantic_ai(model, text):
    from pydantic_ai import Agent

    return (await Agent(model, tools=[look_up]).run(text)).output


def pydantic_ai_chat(text):
    return _pydantic_ai("openai-chat:m", text)


def pydantic_ai_responses(text):
    return _pydantic_ai("openai-responses:m", text)
