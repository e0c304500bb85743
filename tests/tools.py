"""What the tests against the other evaluation tools share. Import it before any of them."""

import json
import os

import pytest

import llmgate_nb as lg

from endpoint import completion

QUIET = {
    "DEEPEVAL_TELEMETRY_OPT_OUT": "YES",
    "DO_NOT_TRACK": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_GENAI_EVAL_MAX_WORKERS": "2",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "RAGAS_DO_NOT_TRACK": "true",
}
os.environ.update(QUIET)

KEY = "sk-made-up-0123456789"
PASSAGES = ["Refunds take 5 days.", "We ship to Canada."]
CASES = [
    {
        "id": name,
        "input": "How long?",
        "output": output,
        "expected": "5 days.",
        "contexts": PASSAGES,
    }
    for name, output in (("good", "5 days."), ("bad", "A fortnight."))
]


def model(request):
    """Answers in every tool's format, and objects to whatever speaks of a fortnight."""
    if "messages" not in request:
        texts = request["input"] if isinstance(request["input"], list) else [request["input"]]
        vectors = [[0.6, 0.8] if "fortnight" in text else [1.0, 0.0] for text in texts]
        data = [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)]
        return 200, {"data": data, "model": "embedder"}, {}
    prompt = json.dumps(request["messages"])
    whole = json.dumps(request)
    good = "fortnight" not in prompt and "It is made up." not in prompt
    claim, why = (
        ("It takes 5 days.", "It holds.") if good else ("It takes a fortnight.", "It is made up.")
    )
    yes = "yes" if good else "no"
    if "noncommittal" in whole:
        return reply(
            request, {"question": "How long?" if good else "A fortnight?", "noncommittal": 0}
        )
    if "StatementFaithfulnessAnswer" in whole:
        return reply(
            request, {"statements": [{"statement": claim, "reason": why, "verdict": int(good)}]}
        )
    labels = (
        ("factual", "hallucinated")
        if '"factual' in whole
        else ("grounded", "hallucinated")
        if '"grounded' in whole
        else ("faithful", "unfaithful")
    )
    return reply(
        request,
        {
            **dict.fromkeys(("statements", "claims", "steps"), (claim,)),
            **dict.fromkeys(("reason", "rationale", "explanation"), why),
            "truths": PASSAGES,
            "verdicts": [{"verdict": yes, "reason": why}],
            "score": (9 if good else 2) if "Evaluation Steps" in prompt else int(good),
            "result": yes,
            "value": "pass" if good else "fail",
            "label": labels[not good],
        },
    )


def reply(request, content):
    """A whole chat completion, as a call of the tool that the request insists on, if it does."""
    if request.get("tool_choice") and request.get("tools"):
        call = {"name": request["tools"][0]["function"]["name"], "arguments": json.dumps(content)}
        answer = completion(None, tool_calls=[{"id": "1", "type": "function", "function": call}])
    else:
        answer = completion(content)
    answer[1].update(id="1", object="chat.completion", created=0)
    answer[1]["choices"][0]["index"] = 0
    answer[1]["usage"]["total_tokens"] = 110
    return answer


def nonsense(request):
    return reply({}, "I would rather not say.")


@pytest.fixture
def served(endpoint, monkeypatch):
    endpoint.answer = model
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
        monkeypatch.setenv(name, endpoint.url)
    return endpoint


def judged(judge, cases=CASES, **options):
    study = lg.Study(f"study-{len(os.listdir())}", cases)  # noqa: PTH208
    study.judge(judge, **options)
    return list(study.judgements())


def scores(judge, cases=CASES, **options):
    rows = judged(judge, cases, **options)
    assert [row["reason"] for row in rows if row["status"] != "ok"] == []
    return [row["score"] for row in rows]


def errors(judge, cases=CASES):
    """The reasons, once it is sure that every judgement is an error without a score."""
    rows = judged(judge, cases)
    assert {(row["status"], row["score"]) for row in rows} == {("error", None)}
    return " ".join(row["reason"] for row in rows)


def imported(source, cases=CASES):
    study = lg.Study(f"study-{len(os.listdir())}", cases)  # noqa: PTH208
    study.add_judgements(source)
    return [(r["id"], r["judge"], r["repeat"], r["status"], r["score"]) for r in study.judgements()]
