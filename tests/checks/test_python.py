import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import yaml

import llmgate_nb as lg
from llmgate_nb.judges.base import open_judge

from support import numbered, run, write, write_cases, write_gate


def module(body, *, mark="@lg.checks.function", name="mine.py"):
    head = "import itertools, os, socket, sys, pytest, llmgate_nb as lg\ncalls = itertools.count()"
    write(name, f"{head}\n{mark}\ndef short(case):\n    {body}\n")
    return {"type": "python", "value": "mine:short"}


def test_a_function_passes_or_fails_a_case_with_its_reason():
    verdict = lg.run_gate(
        write_gate(module("return len(case.output) < 3, 'too long'"), numbered("Hi", "Hello"))
    )
    assert [(f.case, f.reason) for f in verdict.checks[0].failures] == [("c2", "too long")]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("pass", "returned None"),
        ("return 1", "returned 1"),
        ("return 0.9, 'good'", "not True, False"),
        ("sys.exit(0)", "SystemExit"),
        ("os._exit(0)", "may not end the process"),
        ("pytest.skip()", "Skipped"),
        ("return next(calls) == 0", "flipped"),
        ("return bool(os.system('true'))", "may not start a process"),
    ],
)
def test_anything_but_one_pass_or_fail_is_an_error(body, said):
    verdict = lg.run_gate(write_gate(module(body), numbered("Hi")))
    assert verdict.status == "error"
    assert said in verdict.error


@pytest.mark.parametrize(
    ("mark", "said"),
    [
        ("", "not marked"),
        ("@lg.judges.function", "not marked"),
        ("sys.exit(0)", "cannot be imported"),
    ],
)
def test_only_a_marked_function_loads(mark, said):
    assert said in lg.run_gate(write_gate(module("return True", mark=mark), numbered("Hi"))).error


def test_each_gate_gets_the_module_of_its_own_project():
    for folder, answer in (("a", True), ("b", False)):
        write_cases(numbered("Hi"), f"{folder}/exports/cases.jsonl")
        write_gate(
            module(f"return {answer}", name=f"{folder}/mine.py"), name=f"{folder}/exports/g.yaml"
        )
    assert [lg.run_gate(f"{folder}/exports/g.yaml").status for folder in "aba"] == [
        "pass",
        "fail",
        "pass",
    ]


def imported(monkeypatch, body):
    module(body, name="notebooks/mine.py")
    monkeypatch.syspath_prepend("notebooks")
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    return import_module("mine").short


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        ("return True", 2),
        ("return next(calls) % 2 == 0", 1),
        ("return os.environ.get('TZ') == 'UTC0'", 1),
    ],
)
def test_export_keeps_a_steady_function_and_demotes_one_that_flips(body, kept, monkeypatch):
    checks = [imported(monkeypatch, body), lg.checks.Length(max=9)]
    export = lg.Study("study", write_cases(numbered("Hi"))).export("exports/a.gate.yaml", checks)
    assert len(yaml.safe_load(export.path.read_text())["checks"]) == kept
    assert ("mine:short" in export.advisory.read_text()) == (kept == 1)
    assert (
        subprocess.run(
            [sys.executable, "-P", "-m", "llmgate_nb", "gate", export.path, "--no-notebook"]
        ).returncode
        == 0
    )


def test_a_function_that_ci_could_not_import_is_not_exported():
    study = lg.Study("study", [{"output": "Hi", "label": "fail"}, {"output": "", "label": "pass"}])
    checks = [
        lg.checks.function(lambda case, n=n: len(case.output) < n, id=f"f{n}") for n in (1, 9)
    ]
    assert list(study.evaluate(checks).to_frame()["caught_count"]) == [1, 0, 1]
    with pytest.raises(lg.LlmgateError, match="module's top level"):
        study.export("a.gate.yaml", checks)
    assert not Path("a.gate.yaml").exists()


def test_assert_passes_takes_an_output_or_a_case_and_checks_or_a_gate():
    gate = write_gate({"type": "equals", "value_from": "expected", "min_pass_rate": 0.1})
    lg.assert_passes({"a": 1}, lg.checks.Number(path="$.a", max=1))
    lg.assert_passes(lg.Case(output="x", expected="x"), gate)
    with pytest.raises(AssertionError, match='equals: output is "y", not "x"'):
        lg.assert_passes(lg.Case(output="y", expected="x"), gate)
    with pytest.raises(AssertionError, match="crashed"):
        lg.assert_passes(None, [lg.checks.IsJson(negate=True)])
    for nothing in ([], [lg.checks.IsJson(when={"id": "other"})]):
        with pytest.raises(lg.LlmgateError, match="no check applies"):
            lg.assert_passes(lg.Case(id="a", output="x"), nothing)


def test_a_model_call_is_refused_even_on_an_open_connection(endpoint):
    judge = lg.judges.Rubric("good", "It is good.", model="m", base_url=endpoint.url)
    with pytest.raises(lg.LlmgateError, match="no judge gates"):
        lg.assert_passes("Hi", [judge])
    with open_judge(judge, lambda: True) as ask:
        ask(lg.Case(output="Hi"), 0, "")
        with pytest.raises(lg.LlmgateError, match="may not call a model"):
            lg.assert_passes("Hi", lg.checks.function(lambda case: bool(ask(case, 0, "").score)))
    assert len(endpoint.requests) == 1


def test_pytest_collects_a_test_for_each_check_and_imports_nothing_until_then():
    write_gate([{"type": "is-json"}, {"type": "length", "max": 9}], numbered("Hi"))
    write("broken.gate.yaml", "format: 1")
    run = subprocess.run([sys.executable, "-m", "pytest", "-v"], capture_output=True, text=True)
    for line in (
        "app.gate.yaml::is-json FAILED",
        "app.gate.yaml::length PASSED",
        "broken.gate.yaml::gate FAILED",
        "case c1:",
    ):
        assert line in run.stdout
    program = "import sys, llmgate_nb.pytest_plugin; sys.exit('msgspec' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize("output", [b"As an AI", {"reply": [bytearray(b"As an AI")]}])
def test_bytes_are_checked_as_their_text(output):
    with pytest.raises(AssertionError, match="As an AI"):
        lg.assert_passes(output, lg.checks.Contains(value="As an AI", negate=True))


@pytest.mark.parametrize("output", [b"\xff", "\ud800", object()])
def test_what_is_neither_text_nor_json_is_no_output(output):
    with pytest.raises(lg.LlmgateError, match="text or JSON"):
        lg.assert_passes(output, lg.checks.Length(max=99))


@pytest.mark.parametrize("key", ["negate", "leak"])
def test_a_gate_cannot_drop_what_a_function_was_marked_with(key):
    check = module("return 'x' in case.output", mark=f"@lg.checks.function({key}=True)")
    assert f"is marked with `{key}`" in lg.run_gate(write_gate(check, numbered("x"))).error
    assert (
        lg.run_gate(write_gate(check | {key: True})).status
        == {"negate": "fail", "leak": "pass"}[key]
    )


def test_a_report_is_not_written_over_a_checks_code(capsys):
    gate = write_gate(module("return True"), numbered("x"))
    assert run(capsys, "gate", gate, "--no-notebook", "--junit", "mine.py")[0] == 2
    assert "def short" in Path("mine.py").read_text()


@pytest.mark.parametrize("keys", [{"path": "$.a"}, {"strip_fence": True}, {"column": "input"}])
def test_a_function_takes_no_key_that_picks_a_part_of_the_case(keys):
    with pytest.raises(lg.LlmgateError, match="does not go with a function"):
        lg.checks.function(lambda case: True, **keys)


def test_assert_passes_runs_each_of_several_checks_that_share_an_id():
    checks = [lg.checks.Contains(value="refund"), lg.checks.Contains(value="order")]
    with pytest.raises(AssertionError, match=r'^contains: output lacks "refund": "Your order."$'):
        lg.assert_passes("Your order.", checks)
