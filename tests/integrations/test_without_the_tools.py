"""What holds with none of the other tools installed."""

import datetime
import json
from importlib.util import find_spec
from pathlib import Path

import pytest

import llmgate_nb as lg
from llmgate_nb.common import modules
from llmgate_nb.integrations.mlflow import log_night
from llmgate_nb.judges.adapted.fields import field
from llmgate_nb.judges.python import is_importable

from support import write, write_cases
from tools import CASES, imported


@pytest.mark.parametrize("extra", ["deepeval", "futureagi", "mlflow", "phoenix", "ragas"])
def test_a_missing_tool_names_its_extra(extra):
    if find_spec("fi" if extra == "futureagi" else extra):
        pytest.skip("It is installed.")
    with pytest.raises(
        lg.LlmgateError, match=rf'extra. Run: .* pip install "llmgate-nb\[{extra}\]"$'
    ):
        getattr(lg.judges, extra)("metric")
    if extra == "mlflow":
        with pytest.raises(lg.LlmgateError, match=r"\[mlflow\] extra"):
            log_night(
                store="s",
                gate="g",
                date=datetime.date.min,
                parameters={},
                metrics={},
                report=None,
                broken=False,
            )


def test_only_a_judge_that_a_top_level_name_holds_can_be_imported():
    write(
        "mine.py",
        """
from llmgate_nb.judges.adapted.adapter import AdaptedTool, adapt

def make(n):
    return adapt(AdaptedTool("Tool", "tool", "msgspec"), "metric", list, {}, settings=n)

def local():
    inner = make(1)
    return [inner]

direct = make(2)
judges = [direct, make(3), *local()]
for n in (4, 5):
    looped = make(n)
    judges.append(looped)
""",
    )
    judges = modules.load("mine:judges", Path())
    named = [judge.value if is_importable(judge) else None for judge in judges]
    assert named == ["mine:direct", None, None, None, "mine:looped"]


def test_a_tools_name_for_a_role_gets_the_role_not_a_column_that_it_displaced():
    [case] = lg.load([{"output": "Final", "response": "Draft", "reference_contexts": "['A']"}])
    assert (field(case, "response"), field(case, "reference_contexts")) == ("Final", ["A"])


def ragas(*rows):
    return [{"user_input": "How long?", "response": output, **more} for output, more in rows]


def test_results_go_to_the_case_with_their_text_and_words_are_no_scores():
    rows = ragas(
        ("A fortnight.", {"topic": "refunds", "noise_sensitivity": 0.75}),
        ("5 days.", {"topic": "refunds", "noise_sensitivity": float("nan")}),
    )
    assert imported(rows) == [
        ("good", "noise_sensitivity", 0, "error", None),
        ("bad", "noise_sensitivity", 0, "ok", 0.25),
    ]


def test_cases_that_look_alike_share_out_the_results_and_more_are_repeats():
    twins = [CASES[0], CASES[0] | {"id": "twin"}]
    rows = ragas(*(("5 days.", {"right": score}) for score in (0.1, 0.2, 0.3)))
    assert [(r[0], r[2], r[4]) for r in imported(rows, twins)] == [
        ("good", 0, 0.1),
        ("good", 1, 0.3),
        ("twin", 0, 0.2),
    ]


def run(score, success):
    metric = {"name": "Bias", "score": score, "threshold": 0.7, "success": success}
    case = {"input": "How long?", "actualOutput": "5 days.", "metricsData": [metric]}
    return write("run.json", json.dumps({"testCases": [case], "conversationalTestCases": []}))


def test_a_test_run_brings_its_thresholds_unless_one_is_given():
    study = lg.Study("study", CASES)
    assert study.add_judgements(run(0.8, True))[0]["threshold"] == 0.7
    assert study.add_judgements(run(0.8, True), threshold=0.9)[0]["threshold"] == 0.9


def test_results_that_would_be_misread_are_refused():
    for source, message in (
        (run(0.1, True), "`Bias` passes low scores"),
        (ragas(("Other.", {"right": 1})), r'row 1, whose output is "Other\."'),
        (
            ragas(("5 days.", {"right": 1, "retrieved_contexts": ["Other."]})),
            "no case of the study",
        ),
        (ragas(("5 days.", {"right": "0,5"})), "must be a number"),
        (ragas(("5 days.", {})), "no scores"),
    ):
        with pytest.raises(lg.LlmgateError, match=message):
            imported(source)


def test_goldens_that_were_never_run_are_no_cases():
    golden = {
        "input": "Hi",
        "actual_output": None,
        "retrieval_context": None,
        "context": None,
        "source_file": None,
    }
    with pytest.raises(lg.LlmgateError, match="run your app on them first"):
        lg.load(write_cases([golden]))


def test_a_file_of_ones_own_is_not_taken_for_a_tools():
    rows = [
        {"actual_output": "Hi", "source_file": "faq.md", "mine": 1},
        {"trace_id": "t", "request": "Hello", "response": "Hi", "mine": 1},
    ]
    for row in rows:
        cases = lg.load(write_cases([row]))
        assert (cases[0].output, cases[0].get("mine"), bool(cases.source)) == ("Hi", 1, True)
