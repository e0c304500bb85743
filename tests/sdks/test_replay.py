"""Record and gate apps that use the providers' own SDKs. The apps are in `apps`."""

import re
from pathlib import Path

import pytest
from sdks.project import Project
from sdks.providers import Providers

from bot import KEY
from support import ROOT

pytestmark = pytest.mark.sdks

OPENAI = {"OPENAI_BASE_URL": "/v1"}


@pytest.fixture
def project(capsys, monkeypatch):
    """The server is also named as the proxy, so an app that obeyed that would show in a gate."""
    with Providers(KEY) as providers:
        for name in ("http_proxy", "https_proxy", "all_proxy"):
            monkeypatch.setenv(name, providers.url)
            monkeypatch.setenv(name.upper(), providers.url)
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


def test_langchain(project):
    ways = ["whole", "async_streamed", "batch", "tool_loop"]
    project.set_up("with_langchain.py", OPENAI, ways)
    assert project.record("OPENAI_API_KEY") == (0, 7), project.said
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
