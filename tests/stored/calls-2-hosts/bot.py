import json
import random
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.request import Request, urlopen


def ask(text):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode()
    reply = json.load(urlopen(Request("https://models.invalid/v1/chat/completions", body)))
    return reply["choices"][0]["message"]["content"]


def vote(text):
    return f"{ask(text)} {uuid.uuid4().hex[:8]}"


def answer(case):
    page = urlopen(Request("https://models.invalid/", headers={"X-Amz-Target": "Shop.GetItem"}))
    text = f"{case.input} {page.headers['x-next-page']} {uuid.uuid4()} {random.randint(0, 10**6)}"
    return " ".join(ThreadPoolExecutor().map(vote, [text, text]))
