"""Bedrock, through boto3, which signs each request for its host."""

import boto3

client = boto3.client("bedrock-runtime", region_name="us-east-1")


def tool_loop(question):
    messages = [{"role": "user", "content": [{"text": question}]}]
    events = client.converse_stream(modelId="us.maker.model-v1:0", messages=messages)["stream"]
    return "".join(
        e["contentBlockDelta"]["delta"]["text"] for e in events if "contentBlockDelta" in e
    )


def again(question):
    return tool_loop(question)
