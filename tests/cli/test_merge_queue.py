"""A team's days with a gate, played in a scratch repository."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest
import yaml

from llmgate_nb.runner.kernel import run_on_kernel

from endpoint import completion
from support import commit, git, read_lines, run, write

RECIPE, GATE, PROMPT = "recordings/app.record.yaml", "exports/app.gate.yaml", "prompts/app.txt"


def model(request):
    prompt, ticket = (message["content"] for message in request["messages"])
    chatter = "Sure! " * ("friendly" in prompt and "password" in ticket)
    return completion(f'{chatter}{{"reply": "Sorry.", "prompt": {len(prompt)}}}')


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    write(name, text.replace(old, new))


@pytest.fixture
def project(endpoint, monkeypatch, capsys):
    """init, record, export and commit."""
    endpoint.answer = model
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    git("init", "--initial-branch", "main")
    assert run(capsys, "init")[0] == 0
    write(PROMPT, "Answer in JSON.\n\nBe brief.\n\nSign off.\n")
    assert run(capsys, "record", RECIPE)[0] == 0
    run_on_kernel(Path("notebooks/app.ipynb"), Path(".llmgate/app.ipynb"))
    commit()


def test_green_stale_red_loosened_and_merged(project, capsys, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    assert run(capsys, "gate", GATE)[0] == 0
    assert git("status", "--porcelain").stdout == ""

    git("switch", "--create", "friendly")
    edit(PROMPT, "Be brief.", "Be friendly.")
    code, said = run(capsys, "gate", GATE)
    assert code == 2
    assert f"../prompts/app.txt was changed. Run: llmgate-nb record {RECIPE}" in said

    run(capsys, "record", RECIPE)
    code, said = run(capsys, "gate", GATE)
    assert code == 1
    assert "::error file=recordings/app.jsonl,line=2,title=app%3A json::case password: " in said
    code, said = run(capsys, "diff", GATE, "--base", "main")
    assert code == 0
    assert "new: Sure!" in said

    assert run(capsys, "accept", GATE)[0] == 0
    code, said = run(capsys, "diff", GATE, "--base", "main")
    assert code == 1
    assert "WEAKER  Check json: failures are accepted: password" in said
    commit()

    for branch, old, new in (
        ("one", "in JSON", "in plain JSON"),
        ("two", "Sign off", "Do not sign"),
    ):
        git("switch", "--create", branch, "main")
        edit(PROMPT, old, new)
        run(capsys, "record", RECIPE)
        assert run(capsys, "gate", GATE)[0] == 0
        commit()
    assert git("merge", "one", check=False).returncode == 1
    assert "<<<<<<<" in Path("recordings/app.jsonl").read_text()
    assert run(capsys, "gate", GATE)[0] == 2
    run(capsys, "record", RECIPE)
    commit()
    assert run(capsys, "gate", GATE)[0] == 0
    both = len(Path(PROMPT).read_text().strip())
    assert all(f'"prompt": {both}' in row["output"] for row in read_lines("recordings/app.jsonl"))


def test_init_overwrites_nothing(capsys):
    write(PROMPT, "Mine")
    write(".gitignore", "secrets")
    assert f"kept   {PROMPT}" in run(capsys, "init")[1]
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert "wrote" not in run(capsys, "init")[1]
    assert before == {path: path.read_bytes() for path in before}
    assert (before[Path(PROMPT)], before[Path(".gitignore")][:18]) == (
        b"Mine",
        b"secrets\n.llmgate/\n",
    )


def workflow(name):
    return yaml.safe_load(Path(".github/workflows", name).read_text())


def test_the_required_check_runs_in_the_queue_with_no_secret(capsys):
    run(capsys, "init")
    gate = workflow("llmgate.yml")
    assert (set(gate[True]), gate["permissions"]) == (
        {"pull_request", "merge_group"},
        {"contents": "read"},
    )
    assert "secrets" not in str(gate)


@pytest.mark.workflows
@pytest.mark.parametrize("flags", [[], ["--install", "git+https://example.com/llmgate-nb@abc"]])
def test_actionlint_passes(flags, capsys):
    git("init")
    run(capsys, "init", *flags)
    assert subprocess.run(["actionlint"]).returncode == 0


def shell_steps(name, environment, **variables):
    """The exit code of each step, run as a runner would, in an environment that starts empty."""
    if not environment.exists():
        venv.create(environment, with_pip=True)
    path = os.pathsep.join([str(environment / "bin"), os.defpath])
    runner = os.environ | {"PATH": path, "PYTHONPATH": "", "GITHUB_ACTIONS": "true", **variables}
    [job] = workflow(name)["jobs"].values()
    steps = (step["run"] for step in job["steps"] if "run" in step)
    return [subprocess.run(["bash", "-e", "-c", step], env=runner).returncode for step in steps]


@pytest.mark.workflows
@pytest.mark.skipif(sys.platform == "win32", reason="the workflows run on Linux")
def test_the_workflows_shell_steps_work_on_a_fresh_runner(project, tmp_path_factory):
    runner = tmp_path_factory.mktemp("runner") / "python"
    summary = runner.with_name("summary.md")
    edit(PROMPT, "Be brief.", "Be friendly.")
    reviewed = commit()
    assert shell_steps("llmgate.yml", runner) == [0, 2, 0]

    assert shell_steps("llmgate-record.yml", runner, COMMIT=reviewed, RECIPE=RECIPE) == [0, 0, 0]
    git("checkout", ".")
    git("apply", "recording.patch")
    commit()
    assert shell_steps("llmgate.yml", runner, GITHUB_STEP_SUMMARY=str(summary)) == [0, 1, 0]
    assert "Newly failing: 1 case" in summary.read_text("utf-8")


def test_the_nightly_workflow_keeps_its_history_between_fresh_runners(
    project, tmp_path_factory, monkeypatch
):
    """This Python has the package already, so the step that installs it is left out."""
    [job] = workflow("llmgate-nightly.yml")["jobs"].values()
    steps = [step["run"] for step in job["steps"] if "run" in step and step["name"] != "Install"]
    origin = tmp_path_factory.mktemp("origin")
    git("clone", "--bare", ".", origin)
    monkeypatch.setenv(
        "PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    )
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://example.com")
    for day in ("2026-01-01", "2026-01-02"):
        monkeypatch.chdir(tmp_path_factory.mktemp("runner"))
        git("clone", "--depth", "1", origin.as_uri(), ".")
        for step in steps:
            subprocess.run(
                ["bash", "-e", "-c", step.replace("--record", f"--record -p date {day}")],
                check=True,
            )
    kept = git("-C", origin, "ls-tree", "-r", "--name-only", "llmgate-history").stdout
    assert kept.split() == ["app/2026-01-01.json", "app/2026-01-02.json"]
    assert "night 2 of 7" in Path(".llmgate/nightly/app/report.html").read_text("utf-8")
