"""Record and gate small apps on the real frameworks, with their providers' real addresses.

A live run reaches those through a proxy on loopback, which leads every name to our own server.
A gate has no proxy, no key and none of that server's certificates.
"""

import json
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from sdks.project import Project
from sdks.providers import Providers

from bot import CALLS, GATE, KEY, RECIPE, recipe, to_paste
from company import Proxy, authority
from support import ROOT, write

pytestmark = pytest.mark.sdks

OPENAI, SEARCH = "api.openai.com", "search.invalid"
ANTHROPIC, BEDROCK = "api.anthropic.com", "bedrock-runtime.us-east-1.amazonaws.com"


class WithHosts(Project):
    @contextmanager
    def in_the_company(self):
        with self.monkeypatch.context() as patch:
            patch.setenv("HTTPS_PROXY", self.proxy.url)
            patch.setenv("SSL_CERT_FILE", str(self.authority))
            yield patch

    def record(self, *keys):
        with self.in_the_company() as patch:
            for name in keys:
                patch.setenv(name, KEY)
            result = self._run("record", RECIPE, "--concurrency", 1)
        assert not [path for path in Path().glob("*.jsonl") if KEY in path.read_text()]
        return result

    def assert_it_passes_but_not_with_a_ban_on_its_tool(self):
        """One output is only the last text, so its call is known from the traffic."""
        checks = [
            {"id": "answers", "type": "contains", "value": "from the café"},
            {"id": "tools", "type": "tool-sequence", "forbidden": ["look_up"]},
        ]
        write(GATE, json.dumps({"format": 1, "recording": RECIPE, "checks": checks}))
        assert self.gate() == 1, self.said
        assert re.search(r"pass +answers", self.said), self.said
        assert re.search(r"case last_text: .*look_up", self.said), self.said


@pytest.fixture
def project(capsys, monkeypatch, tmp_path_factory):
    file = tmp_path_factory.mktemp("company") / "authority.pem"
    context = authority(file, OPENAI, ANTHROPIC, BEDROCK, SEARCH)
    monkeypatch.setenv("HOME", str(file.parent))
    with Providers(KEY, context) as providers, Proxy(providers.server_port) as proxy:
        project = WithHosts(providers, capsys, monkeypatch)
        project.proxy, project.authority = proxy, file
        yield project


def test_the_agents_sdk_sends_no_trace(project):
    project.set_up("with_agents.py", {}, ["last_text", "streamed", "stopped"], {"hosts": [OPENAI]})
    assert project.record("OPENAI_API_KEY") == (0, 6), project.said
    assert [call.get("cancelled") for call in project.calls("stopped")] == [None, True]
    assert set(project.providers.requests) == {"/v1/responses"}
    project.assert_it_passes_but_not_with_a_ban_on_its_tool()


def test_langgraph_needs_no_pattern_for_its_ids(project):
    project.set_up("with_langgraph.py", {}, ["tool_loop", "last_text"], {"hosts": [OPENAI, SEARCH]})
    assert project.record("OPENAI_API_KEY") == (0, 6), project.said
    ids = {message["id"] for message in project.outputs()["tool_loop"]["messages"]}
    assert len(ids) == 4
    project.assert_it_passes_but_not_with_a_ban_on_its_tool()


def test_pydantic_ai_needs_none_for_its_times_or_our_port_or_equal_requests(project):
    services = {"OPENAI_BASE_URL": "/v1"}
    project.set_up("with_pydantic_ai.py", services, ["tool_loop", "last_text"], {"hosts": [SEARCH]})
    assert project.record("OPENAI_API_KEY") == (0, 8), project.said
    output = json.dumps(project.outputs()["tool_loop"])
    assert f'"provider_url": "{project.providers.url}/v1' in output
    assert len(set(re.search(r"takes (\d+) days and (\d+) hours", output).groups())) == 2
    project.assert_it_passes_but_not_with_a_ban_on_its_tool()


def test_litellm_fetches_no_price_table_and_no_tokenizer(project):
    project.set_up(
        "with_litellm.py", {}, ["tool_loop", "async_whole"], {"hosts": [OPENAI, ANTHROPIC]}
    )
    assert project.record("OPENAI_API_KEY", "ANTHROPIC_API_KEY") == (0, 2), project.said
    assert project.proxy.hosts() == {OPENAI, ANTHROPIC}
    project.assert_a_bug_fails_its_case_alone()


def test_bedrock_with_a_signature_that_the_service_checks(project):
    project.set_up("with_boto3.py", {}, ["tool_loop", "again"], {"hosts": [BEDROCK]})
    assert project.record() == (2, 0)
    assert "Unable to locate credentials" in project.said
    with project.in_the_company() as patch:
        patch.setenv("AWS_ACCESS_KEY_ID", "ASIA" + "Q7" * 8)
        patch.setenv("AWS_SESSION_TOKEN", "IQoJb3JpZ2luX2Vj" * 4)
        patch.setenv("AWS_SECRET_ACCESS_KEY", KEY[::-1])
        assert project.record() == (2, 1)
        assert "the key was refused" in project.said
        assert project.record("AWS_SECRET_ACCESS_KEY") == (0, 2), project.said
    assert project.columns()["again"] == ("us.maker.model-v1:0", "end_turn", 3204, 9)
    project.assert_a_bug_fails_its_case_alone()


@pytest.fixture
def mcp_port(project):
    """That of the real server, over HTTP. It reaches its search through the company's proxy."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with project.in_the_company():
        command = [sys.executable, Path(__file__).with_name("apps") / "with_mcp.py", str(port)]
        server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while server.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        yield port
    finally:
        server.kill()
        server.wait()


def test_mcp_over_stdio_and_in_a_session_over_http(project, mcp_port):
    hosts = [OPENAI, SEARCH, f"localhost:{mcp_port}"]
    keys = {"hosts": hosts, "allow": {"programs": ["python"]}}
    project.set_up("with_mcp.py", {}, ["tool_loop", "in_a_session"], keys)
    write("ways.py", Path("ways.py").read_text().replace("@PORT@", str(mcp_port)))
    assert project.record("OPENAI_API_KEY") == (0, 4), project.said
    assert project.calls("tool_loop")[0]["request"]["service"] == SEARCH
    assert "mcp-session-id" in project.calls("in_a_session")[0]["headers"]
    project.assert_a_bug_fails_its_case_alone()


def test_gemini_uploads_a_file_to_the_address_in_a_header(project):
    project.set_up("with_gemini.py", {"GOOGLE_GEMINI_BASE_URL": ""}, ["with_a_file"])
    assert project.record("GEMINI_API_KEY") == (0, 3), project.said
    assert project.gate() == 0, project.said


def test_node_with_a_fixed_address_and_a_child_that_gets_no_variable(project):
    Path("node_modules").symlink_to(ROOT / ".venv-sdks" / "node_modules")
    command = ["node", "with_node.mjs"]
    project.set_up(
        "with_node.mjs", {}, ["streamed", "after_a_child"], {"hosts": [OPENAI]}, command=command
    )
    assert project.record("OPENAI_API_KEY")[0] == 2
    assert to_paste(project.said) == {"hosts": [OPENAI, SEARCH]}
    recipe(to_paste(project.said) | {"services": {}}, command=command)
    assert project.record("OPENAI_API_KEY") == (0, 2), project.said
    assert SEARCH in Path(CALLS).read_text()
    project.assert_only_this_prompt_passes()
