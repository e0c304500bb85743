"""A team's days with a gate, played in a scratch repository."""

import os
import shlex
import subprocess
import sys
import venv
from pathlib import Path

import pytest
import yaml

from llmgate_nb.common import modules
from llmgate_nb.runner.kernel import run_on_kernel

from endpoint import completion
from support import commit, git, read_lines, run, write

RECIPE, GATE, PROMPT = "recordings/app.record.yaml", "exports/app.gate.yaml", "prompts/app.txt"
APP, CALLS = "recordings/starter_app.py", "recordings/app.calls.jsonl"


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
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-the-tests")
    git("init", "--initial-branch", "main")
    assert run(capsys, "init")[0] == 0
    code, said = run(capsys, "record", RECIPE)
    assert code == 0, said
    run_on_kernel(Path("notebooks/app.ipynb"), Path(".llmgate/app.ipynb"))
    commit()


@pytest.fixture
def prompt_recipe():
    """A recipe without replay, which init will keep."""
    write(PROMPT, "Answer in JSON.\n\nBe brief.\n\nSign off.\n")
    keys = f"format: 1\ninputs: app.inputs.jsonl\ncases: app.jsonl\nprompt: ../{PROMPT}\nmodel: m\n"
    write(RECIPE, keys)


def test_the_starter_app_is_replayed_with_no_key(project, endpoint, capsys, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("OPENAI_BASE_URL")
    edit(APP, "MODEL", "MODEL_NAME")
    assert run(capsys, "gate", GATE)[0] == 0
    assert git("status", "--porcelain").stdout == f" M {APP}\n"
    edit(APP, "message.content", "message.content[1:]")
    assert run(capsys, "gate", GATE)[0] == 1
    git("checkout", APP)
    edit(APP, "You answer", "Be friendly. You answer")
    code, said = run(capsys, "gate", GATE)
    assert (code, f"llmgate-nb record {RECIPE}" in said) == (2, True)
    assert len(endpoint.requests) == 3


def test_green_stale_red_loosened_and_merged(prompt_recipe, project, capsys, monkeypatch):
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
    write(RECIPE, "Mine")
    write(".gitignore", "secrets")
    assert f"kept   {RECIPE}" in run(capsys, "init")[1]
    assert not Path(APP).exists()
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert "wrote" not in run(capsys, "init")[1]
    assert before == {path: path.read_bytes() for path in before}
    assert (before[Path(RECIPE)], before[Path(".gitignore")][:23]) == (
        b"Mine",
        b"secrets\n.env\n.llmgate/\n",
    )


def test_init_runs_no_app_of_the_users_unasked(capsys):
    write("app.py", "Mine")
    write(APP, "Mine too")
    code, said = run(capsys, "init")
    assert (code, "a starter_app of your own" in said, Path(RECIPE).exists()) == (2, True, False)
    Path(APP).rename("starter_app.py")
    run(capsys, "init")
    function = yaml.safe_load(Path(RECIPE).read_text())["function"]
    assert modules.find(function, Path("recordings"))[1] == Path(APP).resolve()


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


def script_of(name, title):
    steps = (step for job in workflow(name)["jobs"].values() for step in job["steps"])
    return next(step["run"] for step in steps if step.get("name") == title)


PIP = """import sys
last = sys.argv[-1]
print("pip", *(open(last).read().split() if "--requirement" in sys.argv else [last]))
"""
WHEEL = "llmgate_nb-1.0-py3-none-any.whl"


@pytest.mark.parametrize(
    ("spec", "with_lab"),
    [
        ("./vendor/my copy", "./vendor/my copy[lab]"),
        ("vendor/my copy/[dask]", "./vendor/my copy[dask,lab]"),
        ("TOP/vendor/my copy", "./vendor/my copy[lab]"),
        (".", ".[lab]"),
        (WHEEL, f"./{WHEEL}[lab]"),
        (f"https://example.com/{WHEEL}", f"llmgate-nb[lab] @ https://example.com/{WHEEL}"),
        ("git+ssh://git@example.com/a@1f", "llmgate-nb[lab] @ git+ssh://git@example.com/a@1f"),
        ("llmgate-nb@git+https://example.com/a", "llmgate-nb[lab] @ git+https://example.com/a"),
        ("llmgate-nb", "llmgate-nb[lab]"),
        ("llmgate-nb[dask] >=1.0,<2", "llmgate-nb[dask,lab]>=1.0,<2"),
    ],
)
def test_install_takes_each_kind_of_requirement(spec, with_lab, capsys):
    write("vendor/my copy/pyproject.toml", "")
    write(WHEEL, "")
    said = run(capsys, "init", "--install", spec.replace("TOP", str(Path.cwd())))[1]
    assert shlex.split(script_of("llmgate-nightly.yml", "Install"))[-1] == with_lab
    assert "Warning" not in said


@pytest.mark.parametrize("spec", ["", "1.0", "git@example.com:a/b.git", "a @ ./b", "-e ./a"])
def test_install_refuses_what_pip_would(spec, capsys):
    assert run(capsys, "init", f"--install={spec}")[0] == 2
    assert not Path(".github").exists()


def test_install_warns_of_a_folder_that_ci_will_not_have(capsys):
    assert "not in the repository" in run(capsys, "init", "--install", "../elsewhere")[1]


@pytest.mark.skipif(sys.platform == "win32", reason="the workflows run on Linux")
@pytest.mark.parametrize(
    ("name", "text", "asked"),
    [
        ("requirements.txt", "httpx==0.28\n", ["pip httpx==0.28"]),
        ("pyproject.toml", "[project]\ndependencies = ['a>1', 'b']", ["pip a>1 b"]),
        ("pyproject.toml", "[tool.poetry.dependencies]\na = '1'", ["pip --editable ."]),
        ("pyproject.toml", "[tool.ruff]", ["pip"]),
        ("package.json", "{}", ["npm install --no-package-lock"]),
        ("package-lock.json", "{}", ["npm ci"]),
    ],
)
def test_every_workflow_installs_what_the_app_needs(name, text, asked, capsys):
    """pip and npm are stand-ins that print what they are asked for."""
    write(name, text)
    run(capsys, "init", "--install", "llmgate-nb")
    write("pip.py", PIP)
    Path(write("bin/npm", '#!/bin/sh\necho npm "$@"')).chmod(0o755)
    path = os.pathsep.join(["bin", str(Path(sys.executable).parent), os.defpath])
    for each in ("llmgate.yml", "llmgate-record.yml", "llmgate-nightly.yml"):
        shell = ["bash", "-e", "-c", script_of(each, "Install")]
        printed = subprocess.check_output(shell, env={"PATH": path}, text=True)
        assert printed.splitlines()[:-1] == [*asked, "pip openai"]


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
    runner["RUNNER_TEMP"] = str(environment.parent)
    jobs = workflow(name)["jobs"].values()
    steps = (step["run"] for job in jobs for step in job["steps"] if "run" in step)
    return [subprocess.run(["bash", "-e", "-c", step], env=runner).returncode for step in steps]


@pytest.mark.workflows
@pytest.mark.skipif(sys.platform == "win32", reason="the workflows run on Linux")
def test_the_workflows_shell_steps_work_on_a_fresh_runner(project, tmp_path_factory):
    runner = tmp_path_factory.mktemp("runner") / "python"
    summary = runner.with_name("summary.md")
    no_key = {"OPENAI_API_KEY": "", "OPENAI_BASE_URL": ""}
    write("pyproject.toml", "[project]\nname = 'app'\nversion = '1'\ndependencies = ['cowsay']")
    edit(APP, "from openai", "import cowsay\nfrom openai")
    commit()
    assert shell_steps("llmgate.yml", runner, **no_key) == [0, 0, 0]
    edit(APP, "You answer", "Be friendly. You answer")
    reviewed = commit()
    assert shell_steps("llmgate.yml", runner, **no_key) == [0, 2, 0]

    assert shell_steps("llmgate-record.yml", runner, COMMIT=reviewed, RECIPE=RECIPE) == [0, 0, 0]
    git("checkout", ".")
    git("apply", "recording.patch")
    commit()
    assert shell_steps("llmgate.yml", runner, GITHUB_STEP_SUMMARY=str(summary)) == [0, 1, 0]
    assert r"### Newly failing\: 1 case" in summary.read_text("utf-8")
    assert "The gate fails" in runner.with_name("llmgate-review.md").read_text("utf-8")
    assert "<ins>" in runner.with_name("llmgate-review.html").read_text("utf-8")


@pytest.mark.skipif(sys.platform == "win32", reason="the workflows run on Linux")
def test_the_patch_of_a_first_recording_has_its_calls(endpoint, capsys):
    endpoint.answer = model
    git("init")
    run(capsys, "init", "--install", "llmgate-nb")
    commit()
    write("node_modules/library/data.jsonl", "{}")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    secrets = {"OPENAI_API_KEY": "sk-for-the-tests", "OPENAI_BASE_URL": endpoint.url}
    subprocess.run(
        ["bash", "-e", "-c", script_of("llmgate-record.yml", "Record")],
        env=os.environ | secrets | {"PATH": path, "RECIPE": RECIPE},
        check=True,
    )
    patched = git("apply", "--numstat", "recording.patch").stdout.split()[2::3]
    assert patched == [CALLS, "recordings/app.jsonl"]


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
