"""Does a gate of StructuredRAG's schemas fail exactly the rows that the benchmark marks as failing?

python benchmarks/structured_rag.py DATA_FOLDER LLMGATE_NB_COMMAND
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory


def run(command: Path, gate: Path, seed: int) -> tuple[bytes, set[str]]:
    """The --json bytes and the failing ids, through papermill with networking off."""
    offline = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
    done = subprocess.run(
        [*offline, command, "gate", gate.name, "--json", "verdict", "--failures", "failures"],
        cwd=gate.parent,
        env=os.environ | {"PYTHONHASHSEED": str(seed)},
        capture_output=True,
        text=True,
    )
    if done.returncode != 1 or not (gate.parent / ".llmgate" / f"{gate.stem}.ipynb").exists():
        sys.exit(f"Expected exit 1 and a notebook, got exit {done.returncode}: {done.stderr}")
    failures = (gate.parent / "failures").read_bytes().splitlines()
    return (gate.parent / "verdict").read_bytes(), {json.loads(line)["case"] for line in failures}


def main(data: Path, command: Path) -> bool:
    print("StructuredRAG, through papermill with networking off")
    held = True
    for name, task in json.loads((data / "srag_tasks.json").read_bytes()).items():
        rows = [json.loads(line) for line in (data / task["file"]).read_bytes().splitlines()]
        marked = {row["id"] for row in rows if row["label"] == "fail"}
        check = {"id": "shape", "type": "json-schema", "value": task["schema"]}
        with TemporaryDirectory() as scratch:
            gate = Path(scratch, f"{name}.yaml")
            gate.write_text(
                json.dumps({"format": 1, "cases": str(data / task["file"]), "checks": [check]})
            )
            (first, failed), (second, _) = (run(command, gate, seed) for seed in (1, 2))
        print(
            f"  {name}: {len(rows)} rows, {len(marked)} marked as failing, {len(failed)} failed, "
            f"{len(marked ^ failed)} differ; --json identical in two runs: {first == second}"
        )
        held &= failed == marked and first == second
    return held


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).absolute()))
