"""Record and gate apps that use the providers' own SDKs. The apps are in `apps`."""

import re
import shutil
from pathlib import Path

import pytest
from sdks.providers import Providers

from bot import CALLS, GATE, KEY, RECIPE, recipe
from support import ROOT, read_lines, run, write, write_cases

pytestmark = pytest.mark.sdks

APPS = Path(__file__).with_name("apps")
# A case's input names the function of the app that answers it.
BOT = """
import inspect
import ways

async def answer(case):
    answer = getattr(ways, case.input)(f"Be brief: {case.input}")
    answer = await answer if inspect.isawaitable(answer) else answer
    return answer
"""
OPENAI = {"OPENAI_BASE_URL": "/v1"}
COLUMNS = ("model", "finish_reason", "input_tokens", "output_tokens")


class Project:
    def __init__(self, providers, capsys, monkeypatch):
        self.providers, self.capsys, self.monkeypatch = providers, capsys, monkeypatch

    def set_up(self, app, services, ways, replay=None, **keys):
        """`services` has the path of each, and `ways` the inputs."""
        if app.endswith(".py"):
            shutil.copy(APPS / app, "ways.py")
            self.code = Path(write("bot.py", BOT))
        else:
            self.code = Path(shutil.copy(APPS / app, app))
        write_cases([{"id": way, "input": way} for way in ways], "bot.inputs.jsonl")
        addresses = {name: self.providers.url + path for name, path in services.items()}
        recipe({"services": addresses} | (replay or {}), **keys)
        check = "{id: answers, type: contains, value: from the café}"
        write(GATE, f"format: 1\nrecording: {RECIPE}\nchecks: [{check}]\n")

    def record(self, key_variable, concurrency=1):
        """The exit code and the number of requests that the providers got."""
        with self.monkeypatch.context() as patch:
            patch.setenv(key_variable, KEY)
            result = self._run("record", RECIPE, "--concurrency", concurrency)
        for path in Path().glob("*.jsonl"):
            assert not re.search(f"{KEY}|cookie|127.0.0.1", path.read_text())
        return result

    def gate(self, old="", new=""):
        """The exit code, with this edit to the app's code."""
        code = self.code.read_text()
        assert old in code
        self.code.write_text(code.replace(old, new))
        status, requests = self._run("gate", GATE)
        self.code.write_text(code)
        assert requests == 0
        return status

    def columns(self):
        return {row["id"]: tuple(map(row.get, COLUMNS)) for row in read_lines("bot.jsonl")}

    def outputs(self):
        return {row["id"]: row["output"] for row in read_lines("bot.jsonl")}

    def calls(self, case):
        return [line for line in read_lines(CALLS) if line.get("case") == case]

    def assert_only_this_prompt_passes(self):
        assert self.gate() == 0, self.said
        assert self.gate("Be brief", "Be kind") == 2, self.said
        assert "has no stored reply" in self.said
        assert re.search(r"stored: +Be brief.*\n.* now: +Be kind", self.said), self.said

    def assert_a_bug_fails_its_case_alone(self):
        """One gate shows both passes and a failure, as an SDK takes seconds to import."""
        bug = "return 'Oops' if case.input == 'tool_loop' else answer"
        assert self.gate("return answer", bug) == 1, self.said
        broken = sum(case.startswith("tool_loop") for case in self.outputs())
        passed = len(self.outputs()) - broken
        assert re.search(rf"answers +{passed} \(.*%\) +{broken} +0 ", self.said), self.said

    def _run(self, *arguments):
        before = len(self.providers.requests)
        status, self.said = run(self.capsys, *arguments)
        return status, len(self.providers.requests) - before


@pytest.fixture
def project(capsys, monkeypatch, tmp_path_factory):
    """The server is also named as the proxy, so an app that obeyed that would show in a gate."""
    # Without cached bytecode, each start of an app spends seconds compiling its SDK.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))
    with Providers(KEY) as providers:
        for name in ("http_proxy", "https_proxy", "all_proxy"):
            monkeypatch.setenv(name, providers.url)
            monkeypatch.setenv(name.upper(), providers.url)
        for name in ("no_proxy", "NO_PROXY", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
            monkeypatch.delenv(name, raising=False)
        for name in ("ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY", "OPENAI_API_BASE"):
            monkeypatch.delenv(name, raising=False)
        yield Project(providers, capsys, monkeypatch)
        assert providers.proxied == providers.requests


def test_openai(project):
    one_call = ("gpt-1", "stop", 11, 5)
    expected = {
        "chat": one_call,
        "whole_chat": one_call,
        "streamed": ("gpt-1", "stop", None, None),  # It does not ask for the counts.
        "async_streamed": one_call,
        "whole_response": ("gpt-2", "completed", 12, 6),
        "streamed_response": ("gpt-2", "completed", 12, 6),
        "tool_loop": ("gpt-1", "stop", 22, 10),
        "threads": ("gpt-1", "stop", 44, 20),
        "gathered": ("gpt-1", "stop", 44, 20),
        "retrieval": one_call,  # The embedding is not counted.
        "busy": one_call,
        "slow": one_call,
        "breaks": ("gpt-1", "stop", None, None),
    }
    retried = {"busy": 3, "slow": 2, "breaks": 2}
    project.set_up("with_openai.py", OPENAI | {"SEARCH_URL": "/api"}, expected)
    requests = 21 + sum(retried.values())
    assert project.record("OPENAI_API_KEY") == (0, requests), project.said
    assert project.columns() == expected
    outputs = project.outputs()
    assert outputs["retrieval"].endswith("About tea & café, 404")
    assert len(set(re.findall(r"\d+", outputs["threads"] + outputs["gathered"]))) == 8
    assert outputs["whole_chat"]["object"] == "chat.completion"
    for case in retried:  # Only the attempt that the app used is stored.
        [call] = project.calls(case)
        assert not {"status", "raced"} & call.keys()
        assert re.fullmatch(r"Answer \d+, from the café.", outputs[case])
    project.assert_only_this_prompt_passes()


def test_anthropic(project):
    ways = ["whole", "streamed", "async_streamed", "busy", "breaks", "tool_loop"]
    project.set_up("with_anthropic.py", {"ANTHROPIC_BASE_URL": ""}, ways)
    assert project.record("ANTHROPIC_API_KEY") == (0, 10), project.said
    assert project.columns() == dict.fromkeys(ways, ("claude-1", "end_turn", 13, 7)) | {
        "tool_loop": ("claude-1", "end_turn", 26, 14)
    }
    project.assert_a_bug_fails_its_case_alone()


def test_gemini_with_samples(project):
    ways = ["whole", "streamed", "async_streamed", "tool_loop"]
    project.set_up("with_gemini.py", {"GOOGLE_GEMINI_BASE_URL": ""}, ways, samples=2)
    assert project.record("GEMINI_API_KEY") == (0, 10), project.said
    columns, outputs = project.columns(), project.outputs()
    assert [columns[f"{way}#2"] for way in ways] == [
        *[("gemini-1", "STOP", 14, 8)] * 3,
        ("gemini-1", "STOP", 28, 16),
    ]
    assert all(outputs[f"{way}#1"] != outputs[f"{way}#2"] for way in ways)
    project.assert_a_bug_fails_its_case_alone()


def test_langchain_once_the_random_id_of_its_message_is_ignored(project):
    ways = ["whole", "async_streamed", "batch", "tool_loop"]
    project.set_up("with_langchain.py", OPENAI, ways)
    assert project.record("OPENAI_API_KEY") == (2, 7), project.said
    [pattern] = re.findall(r"ignore_in_outputs: \['(.*)'\]", project.said)
    project.set_up("with_langchain.py", OPENAI, ways, {"ignore_in_outputs": [pattern]})
    assert project.record("OPENAI_API_KEY") == (0, 0), project.said
    assert project.columns() == {
        way: ("gpt-1", "stop", 11 * calls, 5 * calls)
        for way, calls in zip(ways, (1, 1, 3, 2), strict=True)
    }
    project.assert_a_bug_fails_its_case_alone()


def test_a_node_command_with_samples(project):
    Path("node_modules").symlink_to(ROOT / ".venv-sdks" / "node_modules")
    command = ["node", "with_node.mjs"]
    project.set_up("with_node.mjs", OPENAI, ["parallel", "streamed"], command=command, samples=2)
    assert project.record("OPENAI_API_KEY", concurrency=2) == (0, 6), project.said
    assert len(set(project.outputs().values())) == 4
    assert project.columns()["parallel#1"] == ("gpt-1", "stop", 22, 10)
    assert project.columns()["streamed#2"] == ("gpt-1", "stop", 11, 5)
    project.assert_only_this_prompt_passes()
