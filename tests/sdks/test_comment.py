"""The generated workflow's comment script, with GitHub's own client, against a scripted API."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from support import ROOT, run, write

pytestmark = pytest.mark.sdks

BOT = {"login": "github-actions[bot]"}
# What actions/github-script does around a script.
RUNNER = """
import * as core from "@actions/core";
import { context, getOctokit } from "@actions/github";
import { createRequire } from "node:module";
const require = createRequire(process.cwd() + "/");
process.chdir(process.argv[1]);
const script = new (async () => {}).constructor("github", "context", "core", "require", process.argv[2]);
await script(getOctokit("made-up-token"), context, core, require);
"""


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        if "/pulls/" in self.path:
            self.reply(200, {"head": {"sha": server.head}})
        elif "page=2" in self.path:
            self.reply(200, server.comments[2:])
        else:
            self.reply(
                200, server.comments[:2], link=f'<{server.url}{self.path}?page=2>; rel="next"'
            )

    def do_POST(self):
        comments = self.server.comments
        sent = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.server.is_fork:
            self.reply(403, {"message": "Resource not accessible by integration"})
            return
        if self.command == "POST":
            comments.append(sent | {"id": len(comments), "user": BOT})
        else:
            comments[int(self.path.rpartition("/")[2])] |= sent
        self.reply(200, {})

    def do_PATCH(self):
        self.do_POST()

    def reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"content-type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def github(capsys):
    run(capsys, "init", "--install", "llmgate-nb")
    with HTTPServer(("127.0.0.1", 0), Api) as server:
        server.url, server.is_fork = f"http://127.0.0.1:{server.server_port}", False
        server.comments = [
            {"id": 0, "user": {"login": "someone"}, "body": "<!-- llmgate-nb review --> Mine."},
            {"id": 1, "user": BOT, "body": "Coverage is 90%."},
        ]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def push(github, commit, review, latest=None):
    github.head = latest or commit
    Path("llmgate-review.md").unlink(missing_ok=True)
    if review:
        write("llmgate-review.md", review)
    workflow = yaml.safe_load(Path(".github/workflows/llmgate.yml").read_text())
    script = workflow["jobs"]["comment"]["steps"][-1]["with"]["script"]
    event = json.dumps({"pull_request": {"number": 7, "head": {"sha": commit}}})
    variables = {
        "GITHUB_API_URL": github.url,
        "GITHUB_REPOSITORY": "team/app",
        "GITHUB_EVENT_PATH": str(Path(write("event.json", event)).absolute()),
        "GITHUB_STEP_SUMMARY": str(Path(write("summary.md", "")).absolute()),
        "PAGE": "https://example.com/page",
    }
    command = ["node", "--input-type=module", "--eval", RUNNER, str(Path.cwd()), script]
    subprocess.run(command, cwd=ROOT / ".venv-sdks", env=os.environ | variables, check=True)
    return [comment["body"] for comment in github.comments[2:]]


def test_it_keeps_one_comment_up_to_date_and_leaves_the_others_alone(github):
    others = json.dumps(github.comments)
    [first] = push(github, "aaa", "Worse `${process.exit(1)}`.")
    assert (
        "Worse `${process.exit(1)}`.\n\nFor commit aaa. [See every changed output](https" in first
    )
    [second] = push(github, "bbb", "Better.")
    assert ("Better." in second, "Worse" in second) == (True, False)
    assert push(github, "aaa", "A slow run of the first commit.", latest="bbb") == [second]
    [third] = push(github, "ccc", None)
    assert ("ended without a review" in third, "Better" in third) == (True, False)
    assert json.dumps(github.comments[:2]) == others


def test_on_a_fork_it_points_to_the_step_summary(github):
    github.is_fork = True
    assert push(github, "aaa", "Worse.") == []
    assert "The review is in the summary" in Path("summary.md").read_text()
