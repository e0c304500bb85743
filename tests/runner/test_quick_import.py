import subprocess
import sys

from support import ROOT, numbered, write, write_gate

PROGRAM = """
import sys
from llmgate_nb.cli.main import main

assert main(["gate", "app.gate.yaml"]) == 0
assert "papermill" in sys.modules
assert not {"nbclient", "zmq", "requests", "click"} & sys.modules.keys()

import papermill.iorw, requests
from pathlib import Path
from llmgate_nb.runner.kernel import run_on_kernel

assert requests.__file__ and papermill.iorw.requests.get is requests.get
parameters = {"gate": "app.gate.yaml"}
run_on_kernel(Path(sys.argv[1]), Path("out.ipynb"), parameters=parameters, folder=Path(), echo=print)
"""


def test_a_gate_loads_no_kernel_client_and_papermill_still_works_whole_afterwards():
    write_gate({"id": "ok", "type": "equals", "value": "ok"}, numbered("ok"))
    command = [sys.executable, write("program.py", PROGRAM), ROOT / "notebooks/gate.ipynb"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("PASS app") == 2
