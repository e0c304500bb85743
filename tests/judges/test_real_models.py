"""Against real small models. The chat model is at chance as a judge, so only its plumbing is tested."""

import pytest
from serve import serve

import llmgate_nb as lg

from support import ROOT

pytestmark = pytest.mark.models

MODEL = "SmolLM2-135M-Instruct"
ROW = {
    "id": "a",
    "input": "How much is express delivery?",
    "contexts": ["Gift cards never expire.", "Express delivery costs $12."],
    "output": "Express delivery costs $12.",
    "expected": "$12",
    "old": "I like trains.",
}


@pytest.fixture(scope="module")
def settings():
    with serve(MODEL, ROOT / ".llmgate" / "models", slots=2) as url:
        yield {
            "model": MODEL,
            "base_url": url,
            "structured": True,
            "temperature": 0,
            "max_tokens": 300,
        }


def test_each_chat_judge_gets_an_answer_from_llama_cpp(settings):
    study = lg.Study("study", [ROW])
    judges = [
        lg.judges.Rubric("rubric", "The reply answers the question.", **settings),
        lg.judges.Correctness("correctness", **settings),
        lg.judges.Relevance("relevance", scale=(1, 5), logprobs=True, **settings),
        lg.judges.Faithfulness("faithfulness", **settings),
        lg.judges.Pairwise("pairwise", "It answers the question.", other="old", **settings),
    ]
    runs = study.judge(*judges)
    rows = study.judgements()
    assert [row["status"] for row in rows] == ["ok"] * 6, [row["reply"] for row in rows]
    assert all(run.input_tokens > 50 and run.output_tokens > 0 for run in runs)
    [weighted] = study.judgements(judge="relevance")
    assert weighted["details"]["weighted"]
    assert 1 < weighted["score"] < 5
    assert weighted["score"] != round(weighted["score"])
    assert sum(run.new for run in study.judge(*judges)) == 0


def test_the_nli_judge_finds_the_passage_and_the_invented_sentence():
    long = "Our office has a garden. " * 120 + "Parcels arrive on Mondays."
    reply = "Express delivery costs $12. Parcels arrive on Mondays. Every order comes with a free puppy."
    rows = [
        ROW | {"output": {"reply": reply}, "contexts": [*ROW["contexts"], long]},
        ROW | {"id": "b"},
    ]
    study = lg.Study("study", rows)
    study.judge(lg.judges.LocalFaithfulness("faithful", path="$.reply"))
    first, second = study.judgements()
    assert [claim["passage"] for claim in first["details"]["claims"]] == [2, 3, None]
    assert second["status"] == "unreadable"


def test_the_embedding_judge_loads_from_a_folder_and_tells_on_topic_from_off():
    from sentence_transformers import SentenceTransformer

    SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").save("mine")
    study = lg.Study("study", [ROW, ROW | {"id": "b", "output": "My cat sleeps all day."}])
    study.judge(lg.judges.LocalRelevance("relevant", model="mine"))
    on_topic, off_topic = (row["score"] for row in study.judgements())
    assert off_topic < 0.5 < on_topic


def test_a_model_that_is_missing_or_of_the_wrong_kind_stops_the_run():
    study = lg.Study("study", [ROW])
    with pytest.raises(lg.LlmgateError, match="cannot be loaded"):
        study.judge(lg.judges.LocalRelevance("relevant", model="./no/such/folder"))
    with pytest.raises(lg.LlmgateError, match="no NLI model"):
        study.judge(
            lg.judges.LocalFaithfulness("faithful", model="cross-encoder/ms-marco-MiniLM-L6-v2")
        )
