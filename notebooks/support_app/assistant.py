"""Answer a support ticket from a help-centre passage.

The client reads its address from OPENAI_BASE_URL. Through that variable, the recipe
../data/support.record.yaml records the calls and the gate replays them.
"""

from pathlib import Path

import yaml
from openai import OpenAI

from llmgate_nb import Case

from .text import build_messages, clean_reply, ticket_number

PROMPT = yaml.safe_load(Path(__file__).with_name("prompt.yaml").read_bytes())
client = OpenAI()


def answer(case: Case) -> str:
    """Return JSON for the ticket system: the ticket's `category`, and a `reply` to the customer."""
    completion = client.chat.completions.create(
        model="SmolLM2-1.7B-Instruct",
        messages=build_messages(PROMPT, passage=case.contexts[0], ticket=case.input),
        temperature=0.7,
        max_tokens=64,
        seed=ticket_number(case.id),
    )
    return clean_reply(completion.choices[0].message.content or "")
