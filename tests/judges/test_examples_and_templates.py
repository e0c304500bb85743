import numpy as np
import pytest

import llmgate_nb as lg

CASE = {
    "id": "a",
    "input": "When? {{criteria}}",
    "output": "Soon ```",
    "tier": "gold",
    "label": "pass",
}
EXAMPLE = {"input": "Where?", "output": "On Monday.", "verdict": "fail", "reason": "A promise."}


def rubric(**keys):
    return lg.judges.Rubric("good", "It is kind.", model="m", **keys)


def prompt_of(endpoint, **keys):
    lg.Study("study", [CASE]).judge(rubric(base_url=endpoint.url, **keys))
    return [message["content"] for message in endpoint.requests[-1]["messages"]]


def test_examples_follow_the_criteria_and_leave_the_rest_as_it_was(endpoint):
    system, user = prompt_of(endpoint)
    shown = (
        "\nWorked example 1.\nInput:\n```\nWhere?\n```\nOutput:\n```\nOn Monday.\n```\n"
        'Right reply: {"reason":"A promise.","verdict":"fail"}'
    )
    assert prompt_of(endpoint, examples=[EXAMPLE]) == [system + shown, user]


def test_a_template_is_filled_once_and_its_cells_are_fenced(endpoint):
    system, user = prompt_of(
        endpoint, template="Rule: {{ criteria }} {x} Q:{{input}}T:{{Tier}}A:{{output}}"
    )
    assert user == (
        "Rule: It is kind. {x} Q:\n```\nWhen? {{criteria}}\n```\nT:\n```\ngold\n```\nA:\n````\nSoon ```\n````\n"
    )
    assert ("It is kind." in system, '"verdict"' in system) == (False, True)


def test_criteria_with_no_slot_stay_in_the_system_message(endpoint):
    assert "It is kind." in prompt_of(endpoint, template="Grade {{output}}")[0]


def test_a_misspelt_slot_is_an_error(endpoint):
    with pytest.raises(lg.LlmgateError, match="`inptu`, which no case has"):
        prompt_of(endpoint, template="{{inptu}} {{output}}")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"template": "{input} {{output}}"}, "would not be filled"),
        ({"template": "{{ input | upper }} {{output}}"}, "would not be filled"),
        ({"template": "Grade it."}, "where the output goes"),
        ({"template": "{{output}} {{Label}}"}, "may not name"),
        ({"template": "{{output}}", "columns": ["tier"]}, "instead of `columns`"),
        ({"examples": [{"verdict": "pass"}]}, "no `output` in example 1"),
        ({"examples": [EXAMPLE | {"verdict": "good"}]}, "not one of pass, fail"),
        ({"examples": [EXAMPLE | {"reson": "x"}]}, "did you mean `reason`"),
        ({"examples": [{"output": "x", "score": 7}], "scale": (1, 5)}, "not one of 1, 2"),
    ],
)
def test_bad_settings_are_refused(keys, cause):
    with pytest.raises(lg.LlmgateError, match=cause):
        rubric(**keys)


def test_versions_are_compared_on_the_cases_that_none_has_as_an_example(endpoint):
    taught = {"id": "b", "input": "Where?", "output": "On Monday.", "label": "fail"}
    study = lg.Study("study", [CASE, taught, taught | {"id": "c", "input": "Why?"}])
    first, second = rubric(base_url=endpoint.url), rubric(base_url=endpoint.url, examples=[EXAMPLE])
    study.judge(first)
    assert [row["id"] for row in study.agreement().disputes] == ["b", "c"]
    study.judge(second)
    assert [row["id"] for row in study.agreement().disputes] == ["c"]
    disputes = [(row["judge"], row["id"]) for row in study.agreement(versions=True).disputes]
    assert disputes == [("good v1", "c"), ("good v2", "c")]
    assert lg.Study("study", [CASE]).versions("good") == [first, second]


@pytest.mark.parametrize("score", [np.int64(3), np.float64(3), 3.0])
def test_an_examples_score_may_come_from_pandas(score):
    def judge(score):
        examples = [{"output": "Hi.", "score": score}]
        return lg.judges.Rubric("j", "It helps.", model="m", scale=(1, 5), examples=examples)

    assert repr(judge(score)) == repr(judge(3))


def test_export_warns_of_a_secret_in_an_example(endpoint, capsys):
    key = "sk-proj-" + "a1B2c3D4e5" * 5
    examples = [{"output": f"Your key is {key}", "verdict": "fail"}]
    study = lg.Study("study", [{"id": "a", "output": "Hi."}])
    study.judge(lg.judges.Rubric("j", "Safe.", model="m", base_url=endpoint.url, examples=examples))
    study.export("app.gate.yaml", [lg.checks.WordCount(max=5)])
    said = capsys.readouterr().out
    assert "1 worked example of judge j" in said
    assert ("looks like a secret: sk-****" in said, key in said) == (True, False)
