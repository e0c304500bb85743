import json
import shutil
from itertools import count
from pathlib import Path

import pytest

import llmgate_nb as lg
from llmgate_nb.runner.kernel import run_on_kernel

from support import ROOT
from tools import model, reply

pytestmark = pytest.mark.integrations


def test_the_notebook_puts_every_tool_in_one_table_and_shows_who_flips(served):
    for folder in ("examples", "notebooks"):
        shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns(".*"))
    turns = count()

    def wavering(request):
        """Only for Phoenix, and only about the first case."""
        if all(
            text in json.dumps(request) for text in ('"unfaithful"', "How long does a refund take?")
        ):
            return reply(
                request, {"label": ["faithful", "unfaithful"][next(turns) % 2], "explanation": ""}
            )
        return model(request)

    served.answer = wavering
    notebook = run_on_kernel(Path("examples/frameworks.ipynb"), Path("out.ipynb"))
    study = lg.Study("examples/.llmgate/frameworks", lg.load("notebooks/data/support.jsonl")[:20])
    assert [row["status"] for row in study.judgements()] == ["ok"] * 300
    flips = {row.judge: row.flipped.count for row in study.stability()}
    assert flips == {"deepeval": 0, "futureagi": 0, "mlflow": 0, "phoenix": 1, "ragas": 0}
    [table] = next(cell for cell in notebook.cells if cell.source == "study.stability()").outputs
    assert all(name in table.data["text/html"] for name in flips)
    assert len(served.requests) == 480
