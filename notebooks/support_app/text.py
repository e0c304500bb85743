"""The text that goes to the model, and the text that comes back."""

import json
import re
from typing import Any


def build_messages(prompt: dict[str, Any], passage: str, ticket: str) -> list[Any]:
    """The instructions, then the worked examples, then the real ticket."""
    messages = [{"role": "system", "content": prompt["system"]}]
    for example in prompt["examples"]:
        messages.append(question(example["passage"], example["ticket"]))
        messages.append({"role": "assistant", "content": json.dumps(example["answer"])})
    messages.append(question(passage, ticket))
    return messages


def question(passage: str, ticket: str) -> dict[str, str]:
    return {"role": "user", "content": f"Passage: {passage}\nTicket: {ticket}"}


def clean_reply(reply: str) -> str:
    """Models sometimes wrap their JSON in a Markdown code block."""
    return reply.removeprefix("```json").removesuffix("```")


def ticket_number(ticket_id: str) -> int:
    """42 for t-042, and 0 for an id with no number."""
    digits = re.search(r"\d+", ticket_id)
    return int(digits[0]) if digits else 0
