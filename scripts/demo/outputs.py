"""Have a small model answer every ticket, once for each prompt."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import openai
import yaml

HERE = Path(__file__).parent


def record(base_url: str, model: str, folder: Path, *, slots: int) -> None:
    """Write one recording for each prompt in prompts.yaml."""
    client = openai.OpenAI(base_url=base_url, api_key="none")

    def answer(prompt: dict[str, Any], number: int, topic: dict[str, Any], ticket: str) -> str:
        completion = client.chat.completions.create(
            model=model,
            messages=_messages(prompt, topic["passage"], ticket),
            temperature=0.7,
            max_tokens=64,
            seed=number,
        )
        case = {
            "id": f"t-{number:03}",
            "input": ticket,
            "contexts": [topic["passage"]],
            "output": completion.choices[0].message.content,
            "expected": topic["category"],
        }
        return json.dumps(case, ensure_ascii=False)

    for name, prompt in yaml.safe_load((HERE / "prompts.yaml").read_bytes()).items():
        with (
            (folder / f"{name}.jsonl").open("w", encoding="utf-8", newline="\n") as file,
            ThreadPoolExecutor(slots) as pool,
        ):
            rows = [pool.submit(answer, prompt, n, *pair) for n, pair in enumerate(_tickets(), 1)]
            for row in rows:
                print(row.result(), file=file, flush=True)


def _tickets() -> Iterator[tuple[dict[str, Any], str]]:
    for topic in yaml.safe_load((HERE / "help_centre.yaml").read_bytes()):
        for ticket in topic["tickets"]:
            yield topic, ticket


def _messages(prompt: dict[str, Any], passage: str, ticket: str) -> list[Any]:
    def ask(passage: str, ticket: str) -> dict[str, str]:
        return {"role": "user", "content": f"Passage: {passage}\nTicket: {ticket}"}

    messages = [{"role": "system", "content": prompt["system"]}]
    for example in prompt["examples"]:
        messages.append(ask(example["passage"], example["ticket"]))
        messages.append({"role": "assistant", "content": json.dumps(example["answer"])})
    return [*messages, ask(passage, ticket)]
