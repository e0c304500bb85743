import asyncio

import pytest

import llmgate_nb as lg

from tools import CASES, KEY, PASSAGES, errors, imported, model, nonsense, reply, scores

pytestmark = [pytest.mark.integrations, pytest.mark.filterwarnings("ignore::DeprecationWarning")]


@pytest.fixture
def client(served):
    from openai import AsyncOpenAI

    return lambda key=KEY: AsyncOpenAI(base_url=served.url, api_key=key)


def llm(client, name="gpt-4.1", **more):
    from ragas.llms import llm_factory

    return llm_factory(name, client=client, **more)


def faithfulness(client, **more):
    from ragas.metrics.collections import Faithfulness

    return lg.judges.ragas(Faithfulness(llm=llm(client, **more)))


def relevancy(client):
    from ragas.embeddings import OpenAIEmbeddings
    from ragas.metrics.collections import AnswerRelevancy

    embeddings = OpenAIEmbeddings(client=client, model="embedder")
    return lg.judges.ragas(AnswerRelevancy(llm=llm(client), embeddings=embeddings))


def test_faithfulness_works_inside_a_running_event_loop(client, served):
    async def cell():
        return scores(faithfulness(client()), concurrency=2)

    assert asyncio.run(cell()) == [1, 0]
    assert PASSAGES[1] in str(served.requests)


def test_answer_relevancy_is_the_cosine_of_the_questions(client):
    assert scores(relevancy(client())) == pytest.approx([1, 0.6])


def test_the_older_metrics_work_too(client, served):
    from langchain_openai import ChatOpenAI
    from ragas.llms import LangchainLLMWrapper
    from ragas.metrics import ExactMatch, Faithfulness

    def older(name):
        chat = ChatOpenAI(model=name, base_url=served.url, api_key=KEY)
        return lg.judges.ragas(Faithfulness(llm=LangchainLLMWrapper(chat)))

    assert scores(lg.judges.ragas(ExactMatch())) == scores(older("gpt-4.1")) == [1, 0]
    assert older("gpt-4.1").version == older("gpt-4.1").version != older("gpt-4o").version
    with pytest.raises(lg.LlmgateError, match="no valid LLM"):
        lg.judges.ragas(Faithfulness())


def test_a_prompted_metric_takes_its_llm_and_a_decorated_one_its_arguments(client):
    from ragas.metrics import DiscreteMetric, discrete_metric

    @discrete_metric(name="size", allowed_values=["short", "long"])
    def size(response: str):
        return "short" if len(response) < 9 else "long"

    prompted = DiscreteMetric(name="right", prompt="Is {response} right?")
    assert scores(lg.judges.ragas(prompted, llm=llm(client()))) == [1, 0]
    assert scores(lg.judges.ragas(size, scores={"short": 1, "long": 0.25})) == [1, 0.25]
    assert "scores={" in errors(lg.judges.ragas(size))
    with pytest.raises(lg.LlmgateError, match="needs `llm=`"):
        lg.judges.ragas(prompted)


def test_nan_a_hidden_zero_a_bad_reply_and_a_missing_column_are_errors(client, served):
    served.answer = lambda request: reply(request, {"statements": []})
    assert "RAGAS gave nan" in errors(faithfulness(client()))
    served.answer = lambda request: reply(request, {"question": "", "noncommittal": 0})
    assert "no question" in errors(relevancy(client()))
    served.answer = nonsense
    errors(faithfulness(client()))
    assert "no `contexts`" in errors(faithfulness(client()), [{"input": "Hi", "output": "Hello"}])


def test_the_version_follows_the_model_but_not_the_key(client):
    first = faithfulness(client()).version
    assert faithfulness(client("sk-another-key")).version == first
    others = [faithfulness(client(), name="gpt-4o"), faithfulness(client(), temperature=1)]
    assert len({first, *(judge.version for judge in others)}) == 3


def data_set():
    from ragas import EvaluationDataset

    return EvaluationDataset.from_list(
        [
            {
                "user_input": c["input"],
                "response": c["output"],
                "reference": c["expected"],
                "retrieved_contexts": PASSAGES,
            }
            for c in reversed(CASES)
        ]
    )


def test_a_data_set_loads_in_each_form():
    data = data_set()
    data.to_csv("set.csv")
    data.to_jsonl("set.jsonl")
    for source in (data, "set.csv", "set.jsonl"):
        assert [(c.input, c.output, c.expected, c.contexts, c.extra) for c in lg.load(source)] == [
            ("How long?", output, "5 days.", PASSAGES, {}) for output in ("A fortnight.", "5 days.")
        ]


def test_results_find_their_cases_in_any_order_and_nan_is_an_error(served):
    from langchain_openai import ChatOpenAI
    from ragas import evaluate
    from ragas.metrics import ExactMatch, Faithfulness

    served.answer = lambda r: reply(r, {"statements": []}) if "fortnight" in str(r) else model(r)
    chat = ChatOpenAI(model="gpt-4.1", base_url=served.url, api_key=KEY)
    result = evaluate(data_set(), [ExactMatch(), Faithfulness()], llm=chat, show_progress=False)
    result.to_pandas().to_csv("result.csv")
    for source in (result, result.to_pandas(), "result.csv"):
        assert len(lg.load(source)) == 2
        assert imported(source) == [
            ("good", "exact_match", 0, "ok", 1),
            ("bad", "exact_match", 0, "ok", 0),
            ("good", "faithfulness", 0, "ok", 1),
            ("bad", "faithfulness", 0, "error", None),
        ]
