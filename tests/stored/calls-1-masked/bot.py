import datetime
import os

import requests


def answer(case):
    url, key = os.environ["MODEL_BASE_URL"], os.environ["MODEL_API_KEY"]
    file = ("note.wav", b"\xff\x00", "audio/wav")
    requests.post(f"{url}/audio", {"model": "small"}, files={"file": file})
    body = {
        "auth": "oauth2",
        "token": "internationalization",
        "temperature": 1.0,
        "tools": [{"authorization": "made-up-0123456789"}],
        "text": f"Today is {datetime.date.today()}. {case.input}",
    }
    reply = requests.post(f"{url}/chat", json=body, headers={"x-api-key": key}).json()
    return reply["choices"][0]["message"]["content"]
