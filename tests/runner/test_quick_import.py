"""`make test-lowest-quick` runs these on the oldest papermill that we allow, and `make test` on the newest."""

import json
import subprocess
import sys
from pathlib import Path

from support import ROOT, numbered, write, write_gate

GATE = """
import contextlib, json, sys
from llmgate_nb.runner import quick_import

if sys.argv[1] == "whole":
    quick_import.without_unused_parts = contextlib.nullcontext
from llmgate_nb.cli.main import main

assert main(["gate", "app.gate.yaml", "--save-notebook", f"{sys.argv[1]}.ipynb"]) == 0
print(json.dumps(list(sys.modules)))
"""
THEN_A_KERNEL = """
import sys
from llmgate_nb.cli.main import main

assert main(["gate", "app.gate.yaml"]) == 0

import papermill.iorw, requests
from pathlib import Path
from llmgate_nb.runner.kernel import run_on_kernel

assert requests.__file__ and papermill.iorw.requests.get is requests.get
parameters = {"gate": "app.gate.yaml"}
run_on_kernel(Path(sys.argv[1]), Path("out.ipynb"), parameters=parameters, folder=Path(), echo=print)
"""


def printed_by(program, argument):
    write_gate({"id": "ok", "type": "equals", "value": "ok"}, numbered("ok"))
    command = [sys.executable, write("program.py", program), argument]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


def cells_of(name):
    cells = json.loads(Path(name).read_text("utf-8"))["cells"]
    return [(cell["source"], cell.get("outputs")) for cell in cells]


def test_the_stand_ins_spare_a_gate_200_imports_and_change_nothing_else():
    quick, whole = (
        set(json.loads(printed_by(GATE, how).splitlines()[-1])) for how in ("quick", "whole")
    )
    assert "papermill" in quick
    assert {"nbclient", "zmq", "requests", "click"} <= whole - quick
    assert len(whole) - len(quick) > 200
    assert cells_of("quick.ipynb") == cells_of("whole.ipynb")


def test_papermill_still_works_whole_after_a_gate():
    assert printed_by(THEN_A_KERNEL, ROOT / "notebooks/gate.ipynb").count("PASS app") == 2
