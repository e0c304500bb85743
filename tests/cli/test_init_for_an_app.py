"""`init --app` writes a recipe for the user's own function."""

from pathlib import Path

import pytest
import yaml

from bot import CLIENT, KEY
from endpoint import completion
from support import read_lines, run, write, write_cases

RECIPE = "recordings/app.record.yaml"
OPENAI = {"OPENAI_BASE_URL": "https://api.openai.com/v1"}


def init(capsys, spec):
    Path(".git").mkdir(exist_ok=True)
    return run(capsys, "init", "--app", spec, "--install", "git+https://example.com/x@abc")


@pytest.mark.parametrize(
    ("head", "asked"),
    [
        ("def answer(case):\n    text = case.input", "Hi"),
        ("def answer(text, history):\n    yield chat(text + str(history))", "Hi[]"),
        ("async def answer(text):\n    yield chat(text)\ndef other():", "Hi"),
        ("async def answer(text: str, style='brief'):", "Hi"),
        (
            "def answer(question, customer, *, plan):\n    text = f'{question} {customer} {plan}'",
            "Hi Ann free",
        ),
    ],
)
def test_the_recipe_records_whatever_the_function_takes(capsys, endpoint, monkeypatch, head, asked):
    write("src/shop/client.py", CLIENT)
    write("src/shop/bot.py", f"from .client import chat\n{head}\n    return chat(text)")
    assert init(capsys, "shop.bot:answer")[0] == 0
    assert not Path("recordings/starter_app.py").exists()
    write_cases([{"input": "Hi", "customer": "Ann", "plan": "free"}], "recordings/app.inputs.jsonl")
    endpoint.script(completion("Hello."))
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    code, said = run(capsys, "record", RECIPE)
    assert code == 0, said
    assert endpoint.requests[0]["messages"][1]["content"] == asked
    assert read_lines("recordings/app.jsonl")[0]["output"] == "Hello."


@pytest.mark.parametrize(
    ("code", "replay"),
    [
        (
            "from langchain_tavily import TavilySearch\nMODEL = 'openai:gpt-5'",
            {"services": OPENAI, "hosts": ["api.tavily.com"]},
        ),
        (
            "from openai import AzureOpenAI",
            {"services": {"AZURE_OPENAI_ENDPOINT": "https://YOUR-RESOURCE.openai.azure.com"}},
        ),
        ("from google import genai", {"hosts": ["generativelanguage.googleapis.com"]}),
        ("from google import protobuf\nimport groq", {"hosts": ["api.groq.com"]}),
        ("import openai\nURL = 'https://api.openai.com/v1'", {"hosts": ["api.openai.com"]}),
        (
            "client('bedrock-runtime', region_name='eu-west-1')",
            {"hosts": ["bedrock-runtime.eu-west-1.amazonaws.com"]},
        ),
    ],
)
def test_it_names_the_providers_that_the_apps_modules_use(capsys, code, replay):
    write("tools.py", f"{code}\nPAY = 'https://pay.example.com/charges'")
    write("bot.py", "import tools\ndef answer(case): ...")
    assert init(capsys, "bot:answer")[0] == 0
    text = Path(RECIPE).read_text()
    assert yaml.safe_load(text)["replay"] == replay
    assert (
        "# The code also names these. Add those that it calls to `hosts`: [pay.example.com]" in text
    )


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("robot:answer", "there is no such module"),
        ("bot:reply", "bot.py has no function `reply` at its top level"),
        ("bot:main", "takes no argument"),
        ("bot.py", "is not `module:name`"),
        ("bot:answer", "would write llmgate_app.py, which exists"),
    ],
)
def test_an_app_that_it_cannot_use_is_an_error_and_nothing_is_written(capsys, spec, words):
    write("bot.py", "def answer(text): ...\ndef main(): ...\nclass Bot:\n  def reply(self): ...")
    write("llmgate_app.py", "# The user's own.")
    code, said = init(capsys, spec)
    assert (code, Path("recordings").exists()) == (2, False)
    assert words in said
