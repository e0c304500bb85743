import json
import os
from urllib.request import urlopen

SYSTEM = "You answer questions about a print shop, briefly and politely.\n" * 5


def post(path, body):
    return urlopen(os.environ["MODEL_BASE_URL"] + path, json.dumps(body).encode()).read()


def answer(case):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": case.input * 20}]
    messages.append(json.loads(post("/chat", {"messages": messages}))["choices"][0]["message"])
    stream = post("/chat?stream=1", {"messages": messages, "stream": True, "$part": "text"})
    return [messages[-1]["content"], stream.decode(), post("/audio", {"audio": 1}).hex()]
