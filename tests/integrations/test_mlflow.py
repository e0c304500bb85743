import datetime
import subprocess
import sys
from pathlib import Path
from typing import Literal

import pytest

import llmgate_nb as lg
from llmgate_nb.integrations.mlflow import log_night

from support import run, write
from tools import CASES, PASSAGES, errors, imported, nonsense, scores

pytestmark = pytest.mark.integrations
MODEL = "openai:/gpt-4.1"


@pytest.mark.parametrize("name", ["Correctness", "RelevanceToQuery", "RetrievalGroundedness"])
def test_a_built_in_scorer_judges_and_leaves_no_store(served, name):
    from mlflow.genai import scorers

    assert scores(lg.judges.mlflow(getattr(scorers, name)(model=MODEL))) == [1, 0]
    assert (PASSAGES[1] in str(served.requests)) == name.startswith("Retrieval")
    assert not list(Path().glob("ml*"))


def test_scores_for_each_passage_are_averaged(served):
    from mlflow.genai.scorers import RetrievalRelevance

    case = CASES[0] | {"contexts": ["Refunds take 5 days.", "A fortnight."]}
    assert scores(lg.judges.mlflow(RetrievalRelevance(model=MODEL)), [case]) == [0.5]


def made(instructions="Is {{ outputs }} right?", model=MODEL):
    from mlflow.genai.judges import make_judge

    kind = Literal["yes", "no"]
    return lg.judges.mlflow(
        make_judge("right", instructions, model=model, feedback_value_type=kind)
    )


def test_a_made_judge_scores_and_its_version_follows_its_settings(served):
    assert scores(made()) == [1, 0]
    first = made().version
    assert (
        len(
            {
                first,
                made().version,
                made("Is {{ outputs }} kind?").version,
                made(model="openai:/o3").version,
            }
        )
        == 3
    )


def test_a_bad_reply_an_error_in_a_feedback_and_none_are_errors(served):
    from mlflow.entities import Feedback
    from mlflow.genai.scorers import Correctness, scorer

    served.answer = nonsense
    errors(lg.judges.mlflow(Correctness(model=MODEL)))
    broken = scorer(lambda outputs: Feedback(value=0, error=ValueError("No luck.")), name="broken")
    assert "No luck." in errors(lg.judges.mlflow(broken))
    assert "gave None" in errors(lg.judges.mlflow(scorer(lambda outputs: None, name="mute")))


def test_an_evaluation_loads_as_cases_and_judgements_and_an_expectation_is_no_score():
    import mlflow
    from mlflow.entities import Document

    @mlflow.genai.scorer
    def exact(outputs, expectations):
        if outputs != expectations["expected_response"]:
            raise ValueError("No luck.")
        return "yes"

    @mlflow.trace(span_type="RETRIEVER")
    def search():
        return [Document(text, id=f"d{n}") for n, text in enumerate(PASSAGES)]

    @mlflow.trace
    def app(question):
        search()
        return "5" if question == "Days?" else {"weeks": 2}

    assert scores(lg.judges.mlflow(exact), CASES[:1]) == [1]
    mlflow.set_tracking_uri(f"sqlite:///{Path('evaluation.db').resolve()}")
    data = [
        {"inputs": {"question": question}, "expectations": {"expected_response": "5"}}
        for question in ("Days?", "Weeks?")
    ]
    result = mlflow.genai.evaluate(data=data, predict_fn=app, scorers=[exact])
    result.result_df.to_csv("result.csv")
    mine = [
        {"id": "a", "input": "Days?", "output": "5"},
        {"id": "b", "input": "Weeks?", "output": {"weeks": 2}},
    ]
    for source in (
        result,
        result.result_df,
        "result.csv",
        mlflow.search_traces(run_id=result.run_id),
    ):
        cases = sorted(lg.load(source), key=lambda case: case.input["question"])
        assert [(c.output, c.expected, c.contexts, c.get("document_ids")) for c in cases] == [
            (row["output"], "5", PASSAGES, ["d0", "d1"]) for row in mine
        ]
        assert imported(source, mine) == [
            ("a", "exact", 0, "ok", 1),
            ("b", "exact", 0, "error", None),
        ]
    with mlflow.start_run():
        mlflow.log_table(
            {"inputs": ["Days?"], "outputs": ["5"], "expectations": [data[0]["expectations"]]},
            "table.json",
        )
    [case] = lg.load("**/table.json")
    assert (case.input, case.output, case.expected) == ("Days?", "5", "5")


def night(day, metrics, *, store="store", gate="support", report=None, broken=False):
    date = datetime.date(2026, 3, day)
    log_night(
        store=store,
        gate=gate,
        date=date,
        parameters={"repeats": "3"},
        metrics=metrics,
        report=report,
        broken=broken,
    )


def runs(file="store/mlflow.db", gate="support"):
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{Path(file).resolve()}")
    experiment = client.get_experiment_by_name(gate).experiment_id
    return client.search_runs([experiment], order_by=["start_time"])


def test_nights_line_up_by_date_and_a_second_run_replaces_the_first():
    report = Path(write("report.html", "<p>Fine"))
    night(9, {"helpful": 0.5, "stale": 1})
    night(2, {"helpful": 0.8})
    night(9, {"helpful": 0.7}, report=report)
    night(9, {}, broken=True)
    night(16, {"helpful": 0}, broken=True)
    night(9, {"helpful": 0.1}, gate="other")
    assert [(run.info.run_name, run.info.status, run.data.metrics) for run in runs()] == [
        ("2026-03-02", "FINISHED", {"helpful": 0.8}),
        ("2026-03-09", "FINISHED", {"helpful": 0.7}),
        ("2026-03-16", "FAILED", {}),
    ]
    assert runs()[1].data.params == {"repeats": "3"}
    saved = Path("store/mlartifacts", runs()[1].info.run_id, "artifacts/report.html")
    assert saved.read_text() == "<p>Fine"
    assert not Path("mlruns").exists()


def test_any_judge_id_makes_a_metric_of_its_own():
    names = ["a [GEval]", "a (GEval)", "../up", "/x//y/", "x/./y", "héllo 👋", "n" * 300, "ok/rate"]
    night(1, {name: n for n, name in enumerate(names)}, store="my runs/nights.db")
    [found] = runs("my runs/nights.db")
    assert sorted(found.data.metrics.values()) == list(range(len(names)))
    assert "ok/rate" in found.data.metrics


def test_a_failure_is_our_error_and_keeps_the_earlier_run():
    night(1, {"helpful": 0.8}, store=f"sqlite:///{Path('nights.db').resolve()}")
    with pytest.raises(lg.LlmgateError, match=r"nights\.db.*gone\.html"):
        night(1, {"helpful": 0.1}, store="nights.db", report=Path("gone.html"))
    assert [run.data.metrics for run in runs("nights.db")] == [{"helpful": 0.8}]
    with pytest.raises(lg.LlmgateError, match=r"notes\.txt.*not a database"):
        night(1, {}, store=write("notes.txt", "Not a database, " * 20))


def test_the_nightly_runs_an_exported_scorer_and_logs_its_rates(served, capsys):
    write(
        "nightly_scorers.py",
        "import llmgate_nb as lg\nfrom mlflow.genai.scorers import Correctness\n"
        f"correct = lg.judges.mlflow(Correctness(model={MODEL!r}))\n",
    )
    export = (
        "import llmgate_nb as lg, nightly_scorers\n"
        f"study = lg.Study('study', {CASES!r})\n"
        "study.judge(nightly_scorers.correct)\n"
        "study.export('support.gate.yaml', [lg.checks.Length(id='short', max=50)])"
    )
    subprocess.run([sys.executable, "-c", export], check=True)
    flags = ["-p", "mlflow", "store", "-p", "date", "2026-03-09"]
    assert run(capsys, "nightly", "support.advisory.yaml", *flags)[0] == 0
    [logged] = runs()
    assert (logged.info.run_name, logged.info.status) == ("2026-03-09", "FINISHED")
    assert logged.data.metrics["judge/correct"] == 0.5
    assert logged.data.metrics["check/short"] == 1
    assert Path("store/mlartifacts", logged.info.run_id, "artifacts/report.html").is_file()
