import shutil
from pathlib import Path

import pytest

import llmgate_nb as lg
from llmgate_nb.common.model_settings import chat_model
from llmgate_nb.study.judging.calls import Budget
from llmgate_nb.study.storage.replies import Question, ReplyStore

from endpoint import completion, failure

QUESTION = Question("colour", "Reply in JSON.", "Name a colour.")


@pytest.fixture
def ask(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    endpoint.script(completion({"colour": "red"}), completion({"colour": "blue"}))

    def ask(folder="study", question=QUESTION, calls=None, **settings):
        model = chat_model("m", **settings)
        return ReplyStore(Path(folder)).ask(model, question, Budget(calls).take)["colour"]

    return ask


def test_a_stored_reply_needs_no_key_and_no_call(ask, monkeypatch):
    assert ask() == "red"
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert ask(calls=0, timeout=5) == "red"


@pytest.mark.parametrize("change", [{"seed": 1}, {"question": QUESTION._replace(user="Another.")}])
def test_another_question_or_setting_is_asked_anew(ask, change):
    assert (ask(), ask(**change)) == ("red", "blue")


def test_two_branches_that_asked_the_same_agree_after_a_merge(ask):
    assert (ask("ours"), ask("theirs")) == ("red", "blue")
    shutil.copytree("ours", "theirs", dirs_exist_ok=True)
    shutil.copytree("theirs", "ours", dirs_exist_ok=True)
    assert len(list(Path("ours/replies").iterdir())) == 2
    assert ask("ours") == ask("theirs")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (completion("Red."), "not a JSON object"),
        (completion('{"colour": "r', "length"), "raise max_tokens"),
        (completion(None, refusal="No."), "it refused: No."),
    ],
)
def test_an_unusable_reply_is_kept_and_the_error_names_its_file(ask, endpoint, reply, cause):
    endpoint.script(reply)
    for _ in range(2):
        with pytest.raises(lg.LlmgateError, match=f"{cause}.*delete study/replies/colour-"):
            ask()
    assert len(endpoint.requests) == 1


def test_retries_count_as_calls_and_a_failed_call_is_not_stored(ask, endpoint):
    endpoint.script(failure(500, "busy"))
    with pytest.raises(lg.LlmgateError, match="max_calls"):
        ask(calls=2)
    assert (len(endpoint.requests), Path("study/replies").exists()) == (2, False)


def test_a_model_is_a_name_or_a_chat_judge():
    judge = lg.judges.Rubric("a", "Good.", model="m", seed=3, max_tokens=9)
    assert chat_model(judge, max_tokens=50) == chat_model("m", seed=3, max_tokens=50)
    with pytest.raises(lg.LlmgateError, match="did you mean `temperature`"):
        chat_model("m", temprature=0)
    with pytest.raises(lg.LlmgateError, match="a judge that asks a chat model"):
        chat_model(lg.judges.LocalRelevance("near"))
