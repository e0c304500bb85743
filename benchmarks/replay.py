"""Replay's speed, beside the same app on a server that answers at once and beside vcrpy.

Then 100 replays at different concurrency, which must give one verdict. Needs `pip install vcrpy`.
"""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from endpoint import Endpoint, completion

CASES, RUNS = 1000, 5
APP = """
from concurrent.futures import ThreadPoolExecutor
import openai

client = openai.OpenAI()
SYSTEM = "You answer questions about a print shop. Be brief, and use only the passage. " * 6

def ask(question):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
    return client.chat.completions.create(model="m", messages=messages).choices[0].message.content

def answer(case):
    return ask(case.input)

def answer_in_parts(case):
    with ThreadPoolExecutor() as pool:
        parts = list(pool.map(ask, [f"{case.input} Part {n}." for n in range(3)]))
    return " ".join([*parts, ask("Anything else?"), ask("Anything else?")])
"""
LOOP = """
import contextlib, json, sys, types
import app

def cassette(name):
    if len(sys.argv) == 1:
        return contextlib.nullcontext()
    import vcr
    return vcr.use_cassette(f"cassettes/{name}.yaml", record_mode=sys.argv[1], match_on=["method", "uri", "body"])

for line in open("inputs.jsonl"):
    case = types.SimpleNamespace(**json.loads(line))
    with cassette(case.id):
        assert app.answer(case).startswith("Answer")
"""
RECIPE = """
format: 1
inputs: inputs.jsonl
cases: app.jsonl
function: app:{function}
samples: {samples}
replay: {{services: {{OPENAI_BASE_URL: "https://api.openai.com/v1"}}}}
"""
GATE = "{format: 1, recording: app.record.yaml, checks: [{id: a, type: contains, value: Answer}]}"
OURS = [sys.executable, "-m", "llmgate_nb"]


def seconds(command: list[str], folder: Path, server: Endpoint | None) -> float:
    live = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "none"} if server else {}
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=os.environ | live, check=True, capture_output=True)
    return time.perf_counter() - start


def record(folder: Path, server: Endpoint, inputs: int, function: str, samples: int) -> None:
    folder.mkdir()
    rows = ({"id": f"q{n}", "input": f"What does item {n} cost?"} for n in range(inputs))
    for name, text in {
        "app.py": APP,
        "loop.py": LOOP,
        "app.record.yaml": RECIPE.format(function=function, samples=samples),
        "app.gate.yaml": GATE,
        "inputs.jsonl": "".join(f"{json.dumps(row)}\n" for row in rows),
    }.items():
        (folder / name).write_text(text)
    seconds([*OURS, "record", "app.record.yaml"], folder, server)


def speed(folder: Path, server: Endpoint) -> bool:
    record(folder, server, CASES, "answer", 1)
    seconds([sys.executable, "loop.py", "all"], folder, server)
    tools = {
        "the app alone": ([sys.executable, "loop.py"], server),
        "llmgate-nb gate": ([*OURS, "gate", "app.gate.yaml"], None),
        "vcrpy": ([sys.executable, "loop.py", "none"], server),
    }
    times: dict[str, list[float]] = {name: [] for name in tools}
    for _ in range(RUNS):
        for name, (command, live) in tools.items():
            times[name].append(seconds(command, folder, live))
    alone = median(times["the app alone"])
    for name, each in times.items():
        spread = f"{min(each):.2f} to {max(each):.2f}"
        print(f"{name}: {median(each):.2f} s ({spread}), {median(each) / alone:.2f} times")
    cassettes = sum(path.stat().st_size for path in (folder / "cassettes").iterdir())
    ours = (folder / "app.calls.jsonl").stat().st_size
    print(f"stored: {ours / 1000:,.0f} kB, and by vcrpy {cassettes / 1000:,.0f} kB")
    return median(times["llmgate-nb gate"]) <= 1.5 * alone


def one_verdict(folder: Path, server: Endpoint) -> bool:
    record(folder, server, 10, "answer_in_parts", 3)

    def verdict(number: int) -> str:
        command = [*OURS, "gate", "app.gate.yaml", f"--json={number}.json"]
        subprocess.run(command, cwd=folder, capture_output=True)
        return (folder / f"{number}.json").read_text()

    with ThreadPoolExecutor(2) as pool:
        found = Counter(pool.map(verdict, range(100)))
    for line, runs in found.items():
        print(f"{runs} replays: {json.loads(line)['status']}, digest {json.loads(line)['digest']}")
    return [json.loads(line)["status"] for line in found] == ["pass"]


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, Endpoint() as endpoint:
        numbers = count()
        endpoint.answer = lambda request: completion(f"Answer {next(numbers)}: it costs $12.")
        met = [part(Path(scratch, part.__name__), endpoint) for part in (speed, one_verdict)]
    sys.exit(not all(met))
