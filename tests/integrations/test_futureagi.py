from pathlib import Path

import pytest
import yaml

import llmgate_nb as lg
from llmgate_nb.common import modules

from endpoint import failure
from support import write
from tools import CASES, KEY, errors, nonsense, scores

pytestmark = pytest.mark.integrations


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("equals", None),
        ("levenshtein_similarity", None),
        ("rouge_score", None),
        ("contains", {"keyword": "days"}),
        ("length_less_than", {"max_length": 30}),
        ("faithfulness", None),
        ("rag_faithfulness", None),
        ("factual_consistency", None),
    ],
)
def test_a_local_metric_needs_only_its_name(name, config):
    outputs = ("Refunds take 5 days.", "The moon is made of green cheese from France.")
    cases = [
        CASES[0] | {"id": n, "output": o, "expected": outputs[0]} for n, o in enumerate(outputs)
    ]
    good, bad = scores(lg.judges.futureagi(name, config=config), cases)
    assert good > bad


def test_a_setting_may_be_an_input():
    judge = lg.judges.futureagi("json_schema", config={"schema": {"type": "array"}})
    assert scores(judge, [{"output": "[]"}, {"output": {"a": 1}}]) == [1, 0]


def test_a_zero_that_means_a_missing_input_is_an_error():
    cases = [{"output": "{}"}]
    assert "No schema provided" in errors(lg.judges.futureagi("schema_compliance"), cases)
    assert "no `contexts`" in errors(lg.judges.futureagi("faithfulness"), cases)


def asking(served, key=KEY, criteria="It is right."):
    from fi.evals.llm import LiteLLMProvider
    from fi.evals.metrics.llm_as_judges.custom_judge.metric import CustomLLMJudge

    provider = LiteLLMProvider({"api_key": key, "api_base": served.url})
    return lg.judges.futureagi(
        CustomLLMJudge(provider, {"model": "gpt-4.1", "grading_criteria": criteria})
    )


def test_a_zero_that_means_a_failed_model_is_an_error(served):
    assert scores(asking(served)) == [1, 0]
    served.answer = nonsense
    assert "Failed to parse" in errors(asking(served))
    served.script(failure(400, "No such model."))
    assert "LLM provider failed" in errors(asking(served))


def test_the_version_follows_the_settings_but_not_the_key(served):
    first = asking(served).version
    assert (
        asking(served, key="sk-another").version
        == first
        != asking(served, criteria="Brief.").version
    )
    assert len({lg.judges.futureagi("contains", config={"keyword": k}).version for k in "ab"}) == 2


def test_mistakes_are_named(served):
    with pytest.raises(lg.LlmgateError, match="did you mean `is_json`"):
        lg.judges.futureagi("isjson")
    with pytest.raises(lg.LlmgateError, match="'keyword'"):
        lg.judges.futureagi("contains")
    with pytest.raises(lg.LlmgateError, match="stays a judge"):
        asking(served).as_check()


def test_a_metric_is_exported_as_a_check_only_where_two_runs_agree():
    write(
        "mine.py",
        """
import os
import llmgate_nb as lg

same = lg.judges.futureagi("equals").as_check()
word = "days" if os.environ.get("PYTHONHASHSEED") != "2" else "weeks"
moody = lg.judges.futureagi("contains", config={"keyword": word}).as_check()
""",
    )
    checks = [modules.load(f"mine:{name}", Path()) for name in ("same", "moody")]
    lg.Study("study", CASES).export("app.gate.yaml", checks, on_failures="strict")
    for name, kept in (("gate", "same"), ("advisory", "moody")):
        [check] = yaml.safe_load(Path(f"app.{name}.yaml").read_text())["checks"]
        assert check["value"] == f"mine:{kept}"
    assert [f.case for f in lg.run_gate("app.gate.yaml").checks[0].failures] == ["bad"]
