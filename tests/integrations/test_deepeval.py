import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import llmgate_nb as lg
from llmgate_nb.common import modules
from llmgate_nb.study.advisory import read_advisory

from support import write, write_gate
from tools import CASES, KEY, PASSAGES, errors, imported, judged, nonsense, scores

pytestmark = pytest.mark.integrations


@pytest.fixture
def metrics(served):
    from deepeval import metrics

    return metrics


@pytest.fixture
def llm(served):
    from deepeval.models import OpenAIModel

    return lambda name="gpt-4.1", key=KEY, **more: OpenAIModel(
        name, key, base_url=served.url, **more
    )


def test_faithfulness_sees_the_passages_and_keeps_its_threshold(metrics, llm, served):
    judge = lg.judges.deepeval(metrics.FaithfulnessMetric(model=llm(), threshold=0.7))
    rows = judged(judge, concurrency=2)
    assert [(row["score"], row["reason"], row["model"]) for row in rows] == [
        (1, "It holds.", "gpt-4.1"),
        (0, "It is made up.", "gpt-4.1"),
    ]
    assert judge.threshold == 0.7
    assert PASSAGES[1] in str(served.requests)


def g_eval(metrics, model, criteria="It is right.", **more):
    from deepeval.test_case import SingleTurnParams

    shown = [SingleTurnParams.ACTUAL_OUTPUT]
    return metrics.GEval("Right", shown, criteria=criteria, model=model, **more)


def test_g_eval_scores_on_its_own_scale(metrics, llm):
    assert scores(lg.judges.deepeval(g_eval(metrics, llm()))) == [0.9, 0.2]


def test_a_conversational_metric_gets_the_turns(metrics, llm, served):
    from deepeval.test_case import MultiTurnParams

    metric = metrics.ConversationalGEval(
        "Kind", [MultiTurnParams.CONTENT], evaluation_steps=["Is it kind?"], model=llm()
    )
    assert scores(lg.judges.deepeval(metric)) == [0.9, 0.2]
    assert "How long?" in str(served.requests[0])


def test_a_bad_reply_or_a_missing_column_is_an_error(metrics, llm, served):
    judge = lg.judges.deepeval(metrics.FaithfulnessMetric(model=llm()))
    assert "retrieval_context" in errors(judge, [{"input": "Hi", "output": "Hello"}])
    served.answer = nonsense
    errors(judge)


def test_an_output_is_never_opened_as_an_image(metrics, llm, served):
    cases = [{"input": "Hi", "output": "[DEEPEVAL:IMAGE:mine.png]"}]
    assert "as a file" in errors(lg.judges.deepeval(g_eval(metrics, llm())), cases)
    assert not served.requests


def test_the_version_follows_settings_and_model_but_not_key_threshold_or_use(metrics, llm):
    def version(model, **more):
        return lg.judges.deepeval(g_eval(metrics, model, **more)).version

    used = g_eval(metrics, llm())
    scores(lg.judges.deepeval(used))
    first = lg.judges.deepeval(used).version
    assert version(llm(key="sk-another-key"), threshold=0.9) == first
    others = [
        version(llm("gpt-4o")),
        version(llm(temperature=1)),
        version(llm(), criteria="Brief."),
    ]
    assert len({first, *others}) == 4


def test_editing_a_metric_of_ones_own_changes_its_version(metrics):
    class Long(metrics.BaseMetric):
        def measure(self, test_case):
            return len(test_case.actual_output) > 8

    first = lg.judges.deepeval(Long())

    class Long(metrics.BaseMetric):
        def measure(self, test_case):
            return len(test_case.actual_output) > 2

    second = lg.judges.deepeval(Long())
    assert (scores(first), scores(second)) == ([0, 1], [1, 1])
    assert first.version != second.version


MODULE = """
import llmgate_nb as lg
from deepeval.metrics import ExactMatchMetric, FaithfulnessMetric

faithful = lg.judges.deepeval(FaithfulnessMetric(model="gpt-4.1"))
listed = [lg.judges.deepeval(ExactMatchMetric(), id="listed")]
exact = lg.judges.deepeval(ExactMatchMetric()).as_check()
"""


def test_a_top_level_judge_is_named_in_the_advisory_file_and_runs_from_it(served):
    write("mine.py", MODULE)
    study = lg.Study("study", CASES)
    study.judge(modules.load("mine:faithful", Path()), modules.load("mine:listed", Path()))
    study.export("app.gate.yaml", [modules.load("mine:exact", Path())], on_failures="known")
    [check] = yaml.safe_load(Path("app.gate.yaml").read_text())["checks"]
    assert (check["value"], check["known_failures"]) == ("mine:exact", [{"case": "bad"}])
    text = Path("app.advisory.yaml").read_text()
    named, other = yaml.safe_load(text)["judges"]
    assert (named["type"], named["value"], other["type"]) == ("python", "mine:faithful", "external")
    assert KEY not in text
    assert scores(read_advisory(Path("app.advisory.yaml")).judges[0]) == [1, 0]
    program = "import mine; print(mine.faithful.version)"
    fresh = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert fresh.stdout.strip() == named["version"]


def test_a_deterministic_metric_gates(served):
    write("mine.py", MODULE)
    verdict = lg.run_gate(write_gate({"type": "python", "value": "mine:exact"}, CASES))
    assert verdict.status == "fail"
    assert [failure.case for failure in verdict.checks[0].failures] == ["bad"]
    assert not served.requests


def test_tool_correctness_reads_the_calls_in_a_conversation(metrics, llm):
    check = lg.judges.deepeval(metrics.ToolCorrectnessMetric(model=llm())).as_check()
    call = {"type": "function", "function": {"name": "refund", "arguments": "{}"}}
    output = [{"role": "assistant", "content": "Done.", "tool_calls": [call]}]
    cases = lg.load([{"output": output, "expected_tools": [name]} for name in ("refund", "ship")])
    assert [check(case)[0] for case in cases] == [True, False]


def test_a_metric_that_calls_a_model_is_no_check_and_a_class_is_no_metric(metrics, llm):
    with pytest.raises(lg.LlmgateError, match="stays a judge"):
        lg.judges.deepeval(g_eval(metrics, llm())).as_check()
    with pytest.raises(lg.LlmgateError, match="not the class ExactMatchMetric"):
        lg.judges.deepeval(metrics.ExactMatchMetric)


def theirs(kind):
    return [
        kind(
            name=c["id"],
            input=c["input"],
            actual_output=c["output"],
            expected_output=c["expected"],
            retrieval_context=PASSAGES,
        )
        for c in CASES
    ]


def roles(source):
    return [{role: case.get(role) for role in CASES[0]} for case in lg.load(source)]


@pytest.mark.parametrize("form", ["json", "jsonl", "csv", "object", "list"])
def test_a_data_set_loads_in_each_form(form):
    from deepeval.dataset import EvaluationDataset, Golden
    from deepeval.test_case import LLMTestCase

    data = EvaluationDataset(goldens=theirs(Golden))
    objects = {"object": data, "list": theirs(LLMTestCase)}
    assert roles(objects[form] if form in objects else data.save_as(form, ".", "set")) == CASES


def test_test_runs_load_as_cases_and_as_repeats(metrics, monkeypatch):
    from deepeval import evaluate
    from deepeval.evaluate import DisplayConfig, ErrorConfig
    from deepeval.test_case import LLMTestCase

    bare = {"id": "bare", "input": "Hi", "output": "Hello"}
    result = evaluate(
        [*theirs(LLMTestCase), LLMTestCase(name="bare", input="Hi", actual_output="Hello")],
        [metrics.ExactMatchMetric()],
        error_config=ErrorConfig(ignore_errors=True),
        display_config=DisplayConfig(results_folder="runs", print_results=False),
    )
    once = [("good", "ok", 1), ("bad", "ok", 0), ("bare", "error", None)]
    files = ["runs/test_run_*.json", ".deepeval/.latest_test_run.json"]
    for source in (result, *files):
        assert roles(source)[:2] == CASES
        assert imported(source, [*CASES, bare]) == [(i, "Exact Match", 0, *r) for i, *r in once]
    assert [row[2] for row in imported(files, [*CASES, bare])] == [0, 1] * 3
