import json
import os
import socket
import subprocess
import time
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

import llmgate_nb as lg

from endpoint import failure
from support import ROOT, write
from tools import CASES, KEY, PASSAGES, errors, imported, judged, model, nonsense, scores

pytestmark = pytest.mark.integrations

# Its gRPC port would open on every interface, whatever PHOENIX_HOST says.
SERVE = """
import sys
from phoenix.server import grpc_server, main
async def stay_closed(self): pass
grpc_server.GrpcServer.__aenter__ = stay_closed
sys.argv = ["phoenix", "serve"]
main.main()
"""


def evaluator(served, kind="FaithfulnessEvaluator", name="gpt-4.1", key=KEY, **more):
    from phoenix.evals import LLM, metrics

    return getattr(metrics, kind)(
        LLM(provider="openai", model=name, base_url=served.url, api_key=key), **more
    )


def test_an_evaluator_sees_the_passages_and_keeps_its_explanation(served):
    rows = judged(lg.judges.phoenix(evaluator(served)))
    assert [(row["score"], row["reason"]) for row in rows] == [
        (1, "It holds."),
        (0, "It is made up."),
    ]
    assert PASSAGES[1] in str(served.requests)


def test_a_score_that_is_to_be_minimised_is_turned_round(served):
    from phoenix.evals import LLM, create_classifier

    llm = LLM(provider="openai", model="gpt-4.1", base_url=served.url, api_key=KEY)
    choices = {"faithful": 0, "unfaithful": 1}
    lies = create_classifier("lies", "{context} {output}", llm, choices, direction="minimize")
    assert scores(lg.judges.phoenix(lies)) == [1, 0]


def test_code_evaluators_and_bound_columns_work():
    from phoenix.evals import bind_evaluator, create_evaluator
    from phoenix.evals.metrics import exact_match

    @create_evaluator(name="short")
    def short(text: str) -> bool:
        return len(text) < 9

    assert scores(lg.judges.phoenix(exact_match)) == [1, 0]
    assert "no `text`" in errors(lg.judges.phoenix(short))
    assert scores(lg.judges.phoenix(bind_evaluator(short, {"text": "output"}))) == [1, 0]


def test_a_bad_reply_is_an_error(served):
    served.answer = nonsense
    errors(lg.judges.phoenix(evaluator(served)))


def test_the_version_follows_the_model_but_not_the_key_or_use(served):
    def version(**more):
        return lg.judges.phoenix(evaluator(served, **more)).version

    used = evaluator(served)
    scores(lg.judges.phoenix(used))
    assert lg.judges.phoenix(used).version == version(key="sk-another-key")
    assert len({version(), version(name="gpt-4o"), version(temperature=1)}) == 3


def test_rows_that_did_not_run_are_errors(served):
    from phoenix.evals import evaluate_dataframe

    served.answer = lambda r: failure(400, "No.") if "fortnight" in str(r) else model(r)
    cases = [*CASES, CASES[0] | {"id": "late", "output": "Soon."}]
    table = lg.load(cases).to_frame().assign(context="Refunds take 5 days.")
    result = evaluate_dataframe(table, [evaluator(served)], max_retries=0, exit_on_error=True)
    result.to_csv("result.csv")
    assert "DID NOT RUN" in Path("result.csv").read_text()
    for source in (result, "result.csv"):
        assert [row[3:] for row in imported(source, cases)] == [("ok", 1), *[("error", None)] * 2]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phoenix")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(port),
        "PHOENIX_WORKING_DIR": str(folder),
    }
    command = [ROOT / ".venv-phoenix-server/bin/python", "-c", SERVE]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            command, env=os.environ | settings, cwd=folder, stdout=log, stderr=log
        ) as process,
    ):
        try:
            url = f"http://127.0.0.1:{port}"
            until(
                lambda: (
                    process.poll() is not None
                    or urlopen(f"{url}/healthz", timeout=5).close() is None
                )
            )
            assert process.poll() is None, (folder / "log").read_text()
            yield url
        finally:
            process.kill()


def until(ready):
    for _ in range(600):
        try:
            if ready():
                return
        except Exception:
            pass
        time.sleep(0.3)
    assert ready()


def traced():
    """The OTLP request for a trace in each convention, as the OpenTelemetry SDK makes it."""
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider = TracerProvider(resource=Resource({"openinference.project.name": "app"}))
    provider.add_span_processor(SimpleSpanProcessor(kept := InMemorySpanExporter()))
    span = provider.get_tracer("app").start_as_current_span
    kind = "openinference.span.kind"
    found = {
        f"retrieval.documents.{n}.document.{key}": value
        for n, text in enumerate(PASSAGES)
        for key, value in (("id", f"d{n}"), ("content", text))
    }
    with span(
        "answer", attributes={kind: "CHAIN", "input.value": "How long?", "output.value": "5 days."}
    ):
        with span("search", attributes={kind: "RETRIEVER", **found}):
            pass
        with span(
            "model", attributes={kind: "LLM", "input.value": "A prompt", "output.value": "A draft"}
        ):
            pass
    found = json.dumps([{"id": f"d{n}", "content": text} for n, text in enumerate(PASSAGES)])
    said = {
        f"gen_ai.{side}.messages": json.dumps(
            [{"role": role, "parts": [{"type": "text", "content": text}]}]
        )
        for side, role, text in (
            ("input", "user", "How long?"),
            ("output", "assistant", "A fortnight."),
        )
    }
    with span("POST /ask"):
        with span(
            "search",
            attributes={"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": found},
        ):
            pass
        with span("chat", attributes={"gen_ai.operation.name": "chat", **said}):
            pass
    spans = kept.get_finished_spans()
    return encode_spans(spans), [f"{spans[n].context.trace_id:032x}" for n in (0, -1)]


def test_spans_load_from_the_server_and_each_export_and_scores_go_back(server, served):
    from google.protobuf.json_format import MessageToJson
    from phoenix.client import Client

    request, traces = traced()
    sent = Request(
        f"{server}/v1/traces",
        request.SerializeToString(),
        {"content-type": "application/x-protobuf"},
    )
    urlopen(sent).close()
    client = Client(base_url=server)
    until(lambda: len(client.spans.get_spans(project_identifier="app")) == 6)
    table = client.spans.get_spans_dataframe(project_identifier="app")
    table.to_csv("spans.csv")
    table.to_json("spans.jsonl", orient="records", lines=True, date_format="iso")
    table.to_parquet("spans.parquet")
    with urlopen(f"{server}/v1/projects/app/spans") as page:
        write("page.json", page.read())
    write("otlp.json", MessageToJson(request))
    cases = lg.load(client.spans.get_spans(project_identifier="app"))
    assert [
        (c.get("trace_id"), c.input, c.output, c.contexts, c.get("document_ids")) for c in cases
    ] == [
        (trace, "How long?", case["output"], PASSAGES, ["d0", "d1"])
        for trace, case in zip(traces, CASES, strict=True)
    ]
    for source in (table, "spans.csv", "spans.jsonl", "spans.parquet", "page.json", "otlp.json"):
        # pandas writes times to the millisecond, which may not tell two traces' order.
        assert {c.id: c for c in lg.load(source)} == {c.id: c for c in cases}, source

    study = lg.Study("study", cases)
    study.judge(lg.judges.phoenix(evaluator(served), id="faithful"), repeats=2)
    study.judge(lg.judges.function(lambda case: 1 / 0, id="broken"))
    study.to_phoenix(client)
    assert [(row["annotations"], row["failed"]) for row in study.to_phoenix(client)] == [
        (2, 2),
        (2, 0),
    ]
    spans = [case.get("span_id") for case in cases]
    notes = client.spans.get_span_annotations(span_ids=spans, project_identifier="app")
    assert sorted(
        (n["name"], spans.index(n["span_id"]), n["result"]["label"], n["result"].get("score"))
        for n in notes
    ) == [
        ("broken", 0, "error", None),
        ("broken", 1, "error", None),
        ("faithful", 0, "pass", 1),
        ("faithful", 1, "fail", 0),
    ]

    stranger = lg.Study("other", [CASES[0] | {"span_id": "00000000000000aa"}])
    stranger.judge(lg.judges.function(lambda case: 1, id="one"))
    with pytest.raises(lg.LlmgateError, match=r"took 0 of 1 .*00000000000000aa"):
        stranger.to_phoenix(client)
